package dev.stepline.producers.table;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.JsonToken;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.core.exc.StreamConstraintsException;
import com.fasterxml.jackson.core.io.JsonEOFException;
import com.fasterxml.jackson.core.json.JsonReadFeature;
import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.FormatReader;
import dev.stepline.producers.input.InputFile;
import dev.stepline.producers.input.Limits;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;

/** Reads a step table in JSON Lines, or as one JSON array of the same objects. */
public final class JsonStepTableReader implements FormatReader {
  private static final JsonFactory FACTORY =
      JsonFactory.builder()
          .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
          .streamReadConstraints(
              StreamReadConstraints.builder()
                  .maxNestingDepth(Limits.NESTING)
                  .maxStringLength(Limits.ROW_BYTES)
                  .build())
          .build();

  @Override
  public String format() {
    return "step-table";
  }

  @Override
  public boolean recognises(InputFile file) {
    try (JsonParser json = FACTORY.createParser(file.head())) {
      if (json.nextToken() == JsonToken.START_ARRAY) {
        json.nextToken();
      }
      for (String key = json.nextFieldName(); key != null; key = json.nextFieldName()) {
        if (List.of(StepRows.STEP, StepRows.WALL).contains(StepRows.columnName(key))) {
          return !file.head().contains("\"traceEvents\"");
        }
        json.nextToken();
        json.skipChildren();
      }
      return false;
    } catch (IOException notJson) {
      return false;
    }
  }

  @Override
  public void read(InputFile file, FileContents into) throws IOException {
    StepRows rows = new StepRows(into);
    try (JsonParser json = FACTORY.createParser(file.open())) {
      long line = 1;
      try {
        for (JsonToken token = json.nextToken(); token != null; token = json.nextToken()) {
          line = json.currentTokenLocation().getLineNr();
          if (token == JsonToken.START_OBJECT) {
            rows.add(cells(json), line);
          } else if (token.isScalarValue()) {
            throw new BadInputException("a step must be a JSON object");
          }
        }
      } catch (JsonEOFException e) {
        throw new BadInputException("line " + line + ": the table is cut off", e);
      } catch (StreamConstraintsException e) {
        // Jackson ends with the name of its own setting.
        String why = e.getOriginalMessage().replaceFirst(", from `.*", ")");
        throw new BadInputException("line " + line + ": over a limit: " + why, e);
      } catch (JsonProcessingException e) {
        throw new BadInputException(
            "line "
                + json.currentLocation().getLineNr()
                + ": broken JSON: "
                + Text.shorten(e.getOriginalMessage(), 100),
            e);
      } catch (BadInputException e) {
        throw BadInputException.of("line " + line, e);
      }
    }
    rows.finish();
  }

  private static String[] cells(JsonParser json) throws IOException {
    String[] cells = new String[StepRows.COLUMNS.size()];
    Arrays.fill(cells, "");
    for (String key = json.nextFieldName(); key != null; key = json.nextFieldName()) {
      int column =
          StepRows.COLUMNS.indexOf(StepRows.COLUMNS.contains(key) ? key : StepRows.columnName(key));
      if (json.nextToken() != JsonToken.VALUE_NULL && column >= 0) {
        cells[column] = json.getText().strip();
      }
      json.skipChildren();
    }
    return cells;
  }
}
