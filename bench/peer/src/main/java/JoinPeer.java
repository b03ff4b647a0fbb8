import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.io.JsonStringEncoder;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.state.BuiltInDslStoreSuppliers;
import org.apache.kafka.streams.state.DslKeyValueParams;
import org.apache.kafka.streams.state.KeyValueBytesStoreSupplier;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.CompressionType;
import org.rocksdb.Options;

/**
 * "enricher join" on Kafka Streams: the speed peer, and the oracle of the join's tests.
 * Arguments: a directory for its stores, then KIND=TOPIC for each join to make of the two inputs.
 */
public final class JoinPeer {
    private static final JsonFactory JSON = new JsonFactory();
    private static final byte[] OPEN = bytes("{\"left\":"), MIDDLE = bytes(",\"right\":"), NULL = bytes("null");

    private JoinPeer() {}

    public static void main(String[] args) {
        StreamsBuilder topology = new StreamsBuilder();
        KStream<byte[], byte[]> left = topology.stream(Peers.setting("JOIN_LEFT", ""));
        KStream<byte[], byte[]> right = topology.stream(Peers.setting("JOIN_RIGHT", ""));
        JoinWindows windows = JoinWindows.ofTimeDifferenceAndGrace(duration("JOIN_WINDOW", "5m"), duration("JOIN_GRACE", "30s"));
        StreamJoined<byte[], byte[], byte[]> stores = StreamJoined.with(switch (System.getProperty("stores", "mixed")) {
            case "memory" -> BuiltInDslStoreSuppliers.IN_MEMORY;
            case "disk" -> BuiltInDslStoreSuppliers.ROCKS_DB;
            default -> new MixedStores();
        });
        for (int i = 1; i < args.length; i++) {
            String[] join = args[i].split("=");
            KStream<byte[], byte[]> joined = switch (join[0]) {
                case "inner" -> left.join(right, JoinPeer::pair, windows, stores);
                case "left" -> left.leftJoin(right, JoinPeer::pair, windows, stores);
                case "outer" -> left.outerJoin(right, JoinPeer::pair, windows, stores);
                default -> throw new IllegalArgumentException("no such kind of join: " + join[0]);
            };
            joined.to(join[1]);
        }

        Properties config = Peers.config(true);
        config.put("state.dir", args[0]);
        config.put("commit.interval.ms", 1000); // as the enricher does while it has a backlog
        config.put("rocksdb.config.setter", Uncompressed.class);
        // Streams looks for closed windows once a second, and only when a record comes. The oracle must look at every record.
        config.put("__emit.interval.ms.kstreams.outer.join.spurious.results.fix__", Long.getLong("emit", 1000));
        Peers.start(topology, config);
    }

    /**
     * Windows in RocksDB, as the in-memory window store visits every timestamp of the window at each lookup.
     * Waiting records in memory, as RocksDB steps over the deleted ones at each scan.
     */
    private static final class MixedStores extends BuiltInDslStoreSuppliers.RocksDBDslStoreSuppliers {
        @Override
        public KeyValueBytesStoreSupplier keyValueStore(DslKeyValueParams params) {
            return BuiltInDslStoreSuppliers.IN_MEMORY.keyValueStore(params);
        }
    }

    /** Spends memory and disk to save CPU. */
    public static final class Uncompressed implements RocksDBConfigSetter {
        @Override
        public void setConfig(String store, Options options, Map<String, Object> config) {
            options.setCompressionType(CompressionType.NO_COMPRESSION).setWriteBufferSize(64 << 20);
        }

        @Override
        public void close(String store, Options options) {}
    }

    private static byte[] pair(byte[] left, byte[] right) {
        byte[] l = json(left), r = json(right);
        return ByteBuffer.allocate(OPEN.length + l.length + MIDDLE.length + r.length + 1)
            .put(OPEN).put(l).put(MIDDLE).put(r).put((byte) '}').array();
    }

    private static byte[] json(byte[] value) {
        if (value == null) return NULL;
        if (isJson(value)) return value;
        return bytes('"' + new String(JsonStringEncoder.getInstance().quoteAsString(new String(value, StandardCharsets.UTF_8))) + '"');
    }

    private static boolean isJson(byte[] value) {
        try (JsonParser parser = JSON.createParser(value)) {
            return parser.nextToken() != null && parser.skipChildren().nextToken() == null;
        } catch (IOException notJson) {
            return false;
        }
    }

    /** Reads whole hours, minutes and seconds, such as 1m30s. */
    private static Duration duration(String name, String fallback) {
        return Duration.parse("PT" + Peers.setting(name, fallback));
    }

    private static byte[] bytes(String text) {
        return text.getBytes(StandardCharsets.UTF_8);
    }
}
