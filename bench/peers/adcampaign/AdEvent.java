import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.io.NumberInput;

/** The fields of an ad event that the job uses. Both peers parse with this. */
record AdEvent(String ad, boolean view, long time) {
    static final Duration WINDOW = Duration.ofSeconds(10);

    private static final JsonFactory JSON = new JsonFactory();

    /** Parses with Jackson's streaming API, which passes over the other fields without decoding them. */
    static AdEvent parse(byte[] value) throws IOException {
        String ad = null;
        boolean view = false;
        long time = 0;
        try (JsonParser parser = JSON.createParser(value)) {
            parser.nextToken();
            for (String name = parser.nextFieldName(); name != null; name = parser.nextFieldName()) {
                parser.nextToken();
                switch (name) {
                    case "ad_id" -> ad = parser.getText();
                    case "event_type" -> view = parser.getText().equals("view");
                    case "event_time" -> time = NumberInput.parseLong(parser.getText());
                    default -> parser.skipChildren();
                }
            }
        }
        return new AdEvent(ad, view, time);
    }

    /** Returns the campaign of each ad. */
    static HashMap<String, String> campaigns(String file) throws IOException {
        HashMap<String, String> campaigns = new HashMap<>();
        for (String line : Files.readAllLines(Path.of(file))) {
            String[] fields = line.split(",");
            campaigns.put(fields[0], fields[1].intern());
        }
        return campaigns;
    }
}
