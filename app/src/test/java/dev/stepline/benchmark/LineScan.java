package dev.stepline.benchmark;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** The baseline for reading instructions: splits each line into fields, and prints their number. */
public final class LineScan {
  private LineScan() {}

  public static void main(String[] arguments) throws IOException {
    long fields = 0;
    try (BufferedReader lines = Files.newBufferedReader(Path.of(arguments[0]))) {
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        fields += line.split(" ").length;
      }
    }
    System.out.println(fields);
  }
}
