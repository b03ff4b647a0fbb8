import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;

/** What the Kafka Streams peers share: they read the enricher's ENRICHER_* variables. */
final class Peers {
    private Peers() {}

    static String setting(String name, String fallback) {
        return System.getenv().getOrDefault("ENRICHER_" + name, fallback);
    }

    /** Streams' defaults, or with tuned an expert's large batches. The system property "linger" sets their wait in ms. */
    static Properties config(boolean tuned) {
        Properties config = new Properties();
        config.put("application.id", setting("GROUP", "streams-peer"));
        config.put("bootstrap.servers", setting("BROKERS", "localhost:9092"));
        config.put("default.key.serde", Serdes.ByteArraySerde.class);
        config.put("default.value.serde", Serdes.ByteArraySerde.class);
        config.put("compression.type", setting("COMPRESSION", "snappy"));
        if (setting("DELIVERY", "").equals("exactly-once")) config.put("processing.guarantee", "exactly_once_v2");
        if (tuned) {
            config.put("batch.size", 512 << 10);
            config.put("linger.ms", Integer.getInteger("linger", 100));
            config.put("max.poll.records", 5000);
            config.put("receive.buffer.bytes", -1);
            config.put("send.buffer.bytes", -1);
        }
        return config;
    }

    /** Runs the topology until the process is told to stop. */
    static void start(StreamsBuilder topology, Properties config) {
        KafkaStreams streams = new KafkaStreams(topology.build(), config);
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }
}
