package dev.stepline.producers.input;

import java.io.IOException;

/** Reads one kind of file. */
public interface FormatReader {
  /** As run.json names it. */
  String format();

  /** Judges by the start of the content, never by the name. */
  boolean recognises(InputFile file);

  /** Reads the whole file into its contents, or throws. Messages leave out the file's name. */
  void read(InputFile file, FileContents into) throws IOException;
}
