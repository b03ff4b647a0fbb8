import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.maxmind.db.CHMCache;
import com.maxmind.db.MaxMindDbConstructor;
import com.maxmind.db.MaxMindDbParameter;
import com.maxmind.db.Reader;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;

/**
 * The enricher's job on Kafka Streams, as the speed baseline. It reads the same ENRICHER_* variables.
 *
 * <p>"usual" is the job as it is commonly written: a Jackson tree, a lookup with MaxMind's cache, default client
 * settings. "tuned" is an expert's: a streaming parse, each address looked up and rendered once, the result
 * spliced into the input's bytes, and large batches. Both keep Streams' default of acks=all with idempotence.
 */
public final class StreamsPeer {
    private static final ObjectMapper JSON = new ObjectMapper();

    public record Names(@MaxMindDbParameter(name = "en") String en) {
        @MaxMindDbConstructor public Names {}
    }

    public record Area(
            @MaxMindDbParameter(name = "code") String code,
            @MaxMindDbParameter(name = "iso_code") String isoCode,
            @MaxMindDbParameter(name = "names") Names names) {
        @MaxMindDbConstructor public Area {}

        String name() {
            return names == null ? null : names.en;
        }
    }

    public record Location(
            @MaxMindDbParameter(name = "latitude") Double lat,
            @MaxMindDbParameter(name = "longitude") Double lon,
            @MaxMindDbParameter(name = "time_zone") String timezone,
            @MaxMindDbParameter(name = "accuracy_radius") Integer radius) {
        @MaxMindDbConstructor public Location {}
    }

    /** One database record. */
    public static final class Place {
        private static final Area NONE = new Area(null, null, null);
        private final Area continent, country, region, city, postal;
        private final Location location;

        @MaxMindDbConstructor
        public Place(
                @MaxMindDbParameter(name = "continent") Area continent,
                @MaxMindDbParameter(name = "country") Area country,
                @MaxMindDbParameter(name = "subdivisions") List<Area> subdivisions,
                @MaxMindDbParameter(name = "city") Area city,
                @MaxMindDbParameter(name = "postal") Area postal,
                @MaxMindDbParameter(name = "location") Location location) {
            this.continent = continent == null ? NONE : continent;
            this.country = country == null ? NONE : country;
            this.region = subdivisions == null || subdivisions.isEmpty() ? NONE : subdivisions.get(subdivisions.size() - 1);
            this.city = city == null ? NONE : city;
            this.postal = postal == null ? NONE : postal;
            this.location = location;
        }

        ObjectNode tree() {
            ObjectNode geo = status("ok");
            put(geo, "continent_code", continent.code);
            put(geo, "country_iso_code", country.isoCode);
            put(geo, "country_name", country.name());
            put(geo, "region_iso_code", region.isoCode == null ? null : country.isoCode + "-" + region.isoCode);
            put(geo, "region_name", region.name());
            put(geo, "city_name", city.name());
            put(geo, "postal_code", postal.code);
            if (location != null) {
                put(geo, "timezone", location.timezone);
                if (location.lat != null) geo.putObject("location").put("lat", location.lat).put("lon", location.lon);
                if (location.radius != null) geo.put("accuracy_radius", location.radius);
            }
            return geo;
        }

        private static void put(ObjectNode geo, String name, String value) {
            if (value != null) geo.put(name, value);
        }
    }

    private static ObjectNode status(String status) {
        return JSON.createObjectNode().put("status", status);
    }

    /** Returns the geo object for an address literal, which is null if the event has none. */
    private static ObjectNode locate(Reader db, String ip) throws IOException {
        if (ip == null) return status("no_ip");
        InetAddress address = InetAddress.getByName(ip);
        Place place = db.get(address, Place.class);
        ObjectNode geo = place == null ? null : place.tree();
        if (geo != null && geo.size() > 1) return geo;
        return status(isPrivate(address) ? "private" : "not_found");
    }

    private static boolean isPrivate(InetAddress address) {
        byte[] bytes = address.getAddress();
        boolean carrierNat = bytes.length == 4 && bytes[0] == 100 && (bytes[1] & 0xc0) == 64;
        boolean uniqueLocal = bytes.length == 16 && (bytes[0] & 0xfe) == 0xfc;
        return carrierNat || uniqueLocal
                || address.isSiteLocalAddress() || address.isLoopbackAddress() || address.isLinkLocalAddress();
    }

    private static KeyValue<byte[], byte[]> usual(Reader db, byte[] value) throws IOException {
        ObjectNode event = (ObjectNode) JSON.readTree(value);
        JsonNode ip = event.has("ip") ? event.get("ip") : event.path("context").path("ip");
        JsonNode user = event.has("user_id") ? event.get("user_id") : event.path("userId");
        event.set("geo", locate(db, ip.textValue()));
        return KeyValue.pair(user.asText().getBytes(StandardCharsets.UTF_8), JSON.writeValueAsBytes(event));
    }

    private static KeyValue<byte[], byte[]> tuned(Reader db, Places places, byte[] value) throws IOException {
        String ip = null, user = null;
        try (JsonParser parser = JSON.getFactory().createParser(value)) {
            parser.nextToken();
            for (String name; (name = parser.nextFieldName()) != null; ) {
                JsonToken token = parser.nextToken();
                switch (name) {
                    case "ip" -> ip = parser.getText();
                    case "user_id", "userId" -> user = parser.getText();
                    case "context" -> {
                        for (String inner; token == JsonToken.START_OBJECT && (inner = parser.nextFieldName()) != null; ) {
                            parser.nextToken();
                            if (inner.equals("ip")) ip = parser.getText();
                            else parser.skipChildren();
                        }
                    }
                    default -> parser.skipChildren();
                }
            }
        }
        byte[] suffix = places.suffix(db, ip);
        byte[] out = Arrays.copyOf(value, value.length - 1 + suffix.length);
        System.arraycopy(suffix, 0, out, value.length - 1, suffix.length);
        return KeyValue.pair(user.getBytes(StandardCharsets.UTF_8), out);
    }

    /** The reader caches only what records point to, so whole records are cached here, by the address as written. */
    private static final class Places {
        private static final int CAPACITY = 2_000_000;
        private final ConcurrentHashMap<String, byte[]> byAddress = new ConcurrentHashMap<>(CAPACITY);

        byte[] suffix(Reader db, String ip) throws IOException {
            byte[] suffix = ip == null ? null : byAddress.get(ip);
            if (suffix == null) {
                suffix = (",\"geo\":" + locate(db, ip) + "}").getBytes(StandardCharsets.UTF_8);
                if (ip != null && byAddress.size() < CAPACITY) byAddress.put(ip, suffix);
            }
            return suffix;
        }
    }

    public static void main(String[] args) throws IOException {
        boolean tuned = args[0].equals("tuned");
        Reader db = new Reader(new File(Peers.setting("GEOIP_DB", "")), tuned ? new CHMCache(2_000_000) : new CHMCache());
        Places places = new Places();

        StreamsBuilder topology = new StreamsBuilder();
        topology.<byte[], byte[]>stream(Peers.setting("INPUT_TOPICS", "user-tracking"))
                .map((key, value) -> {
                    try {
                        return tuned ? tuned(db, places, value) : usual(db, value);
                    } catch (IOException e) {
                        throw new UncheckedIOException(e);
                    }
                })
                .to(Peers.setting("OUTPUT_TOPIC", "user-tracking-enriched"));
        Peers.start(topology, Peers.config(tuned));
    }
}
