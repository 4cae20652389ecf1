package dev.stepline.cli;

import dev.stepline.schemas.BadInputException;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import org.apache.commons.io.output.ProxyOutputStream;
import org.jspecify.annotations.Nullable;

/** Standard output that remembers a failed write, which a PrintStream would hide. */
final class StandardOutput extends ProxyOutputStream {
  private @Nullable String fault;

  StandardOutput() {
    super(new FileOutputStream(FileDescriptor.out));
  }

  /** Null when all was written, or when the reader stopped early, as {@code head} does. */
  @Nullable String fault() {
    return fault;
  }

  @Override
  protected void handleIOException(IOException e) {
    String cause = BadInputException.describe(e);
    fault = cause.contains("Broken pipe") ? fault : cause;
  }
}
