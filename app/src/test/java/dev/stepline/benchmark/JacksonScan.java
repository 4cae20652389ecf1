package dev.stepline.benchmark;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.File;
import java.io.IOException;

/** A baseline of scripts/benchmark: counts a JSON file's tokens, and looks at none of them. */
public final class JacksonScan {
  private JacksonScan() {}

  public static void main(String[] args) throws IOException {
    long tokens = 0;
    try (JsonParser json = new JsonFactory().createParser(new File(args[0]))) {
      while (json.nextToken() != null) {
        tokens++;
      }
    }
    System.out.println(tokens);
  }
}
