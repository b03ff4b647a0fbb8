import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.common.utils.Utils;

/**
 * Kafka's own client on both sides of the enricher. Arguments: brokers, a file of events, the input topic, the output topics.
 * It writes the events to the input, a fifth in each codec, and then prints as many from each output, one on each line:
 * topic, partition, the partition that Java would choose, key, value.
 */
public class JavaClient {
    public static void main(String[] args) throws Exception {
        List<String> events = java.nio.file.Files.readAllLines(java.nio.file.Path.of(args[1]));
        List<String> codecs = List.of("none", "gzip", "snappy", "lz4", "zstd");
        int share = events.size() / codecs.size();
        for (int i = 0; i < codecs.size(); i++) {
            write(args[0], args[2], codecs.get(i), events.subList(i * share, (i + 1) * share));
        }
        for (String topic : List.of(args).subList(3, args.length)) {
            read(args[0], topic, events.size());
        }
    }

    static void write(String brokers, String topic, String codec, List<String> events) {
        Map<String, Object> config = Map.of("bootstrap.servers", brokers, "compression.type", codec, "batch.size", 200_000, "linger.ms", 1000);
        try (KafkaProducer<String, String> producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            events.forEach(event -> producer.send(new ProducerRecord<>(topic, 0, null, event)));
        }
    }

    static void read(String brokers, String topic, int count) {
        Map<String, Object> config = Map.of("bootstrap.servers", brokers, "isolation.level", "read_committed",
            "auto.offset.reset", "earliest", "fetch.max.wait.ms", 50);
        StringBuilder lines = new StringBuilder();
        try (KafkaConsumer<String, String> consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            List<TopicPartition> partitions = consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList();
            consumer.assign(partitions);
            for (long deadline = System.nanoTime() + Duration.ofSeconds(60).toNanos(); count > 0 && System.nanoTime() < deadline; ) {
                for (ConsumerRecord<String, String> r : consumer.poll(Duration.ofMillis(200))) {
                    int chosen = Utils.toPositive(Utils.murmur2(r.key().getBytes(StandardCharsets.UTF_8))) % partitions.size();
                    lines.append(String.join(" ", topic, "" + r.partition(), "" + chosen, r.key(), r.value())).append('\n');
                    count--;
                }
            }
        }
        System.out.print(lines);
    }
}
