import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;

/**
 * "enricher tally" on Kafka Streams, tuned: a streaming parse that stops at the country, stores in memory, and large
 * caches. It relies on the input being keyed by user and in order, so it needs one topic less. Argument: its state directory.
 */
public final class TallyPeer {
    private static final JsonFactory JSON = new JsonFactory();

    private TallyPeer() {}

    public static void main(String[] args) {
        StreamsBuilder topology = new StreamsBuilder();
        topology.<byte[], byte[]>stream(Peers.setting("INPUT_TOPICS", "user-tracking-enriched"))
            .mapValues(TallyPeer::country)
            .filter((user, country) -> country != null)
            .toTable(Materialized.with(Serdes.ByteArray(), Serdes.String()))
            .groupBy((user, country) -> KeyValue.pair(country, new byte[1]), Grouped.with(Serdes.String(), Serdes.ByteArray()))
            .count()
            .toStream()
            .to(Peers.setting("OUTPUT_TOPIC", "user-tracking-tally"), Produced.with(Serdes.String(), Serdes.Long()));

        Properties config = Peers.config(true);
        config.put("state.dir", args[0]);
        config.put("dsl.store.suppliers.class", "org.apache.kafka.streams.state.BuiltInDslStoreSuppliers$InMemoryDslStoreSuppliers");
        config.put("statestore.cache.max.bytes", 256 << 20);
        config.put("commit.interval.ms", 1000); // as the enricher does while it has a backlog
        Peers.start(topology, config);
    }

    private static String country(byte[] event) {
        try (JsonParser parser = JSON.createParser(event)) {
            parser.nextToken();
            return enter(parser, "geo") && enter(parser, "country_iso_code") ? parser.getText() : null;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Moves to the value of a member of the object that the parser is in. */
    private static boolean enter(JsonParser parser, String member) throws IOException {
        if (parser.currentToken() != JsonToken.START_OBJECT) return false;
        for (String name; (name = parser.nextFieldName()) != null; parser.skipChildren()) {
            parser.nextToken();
            if (name.equals(member)) return true;
        }
        return false;
    }
}
