package dev.stepline.producers.input;

import dev.stepline.schemas.Progress;
import java.io.InputStream;
import org.apache.commons.io.input.ProxyInputStream;

/** A file's bytes as they are stored. It counts them, and refuses a pipe that goes on too long. */
final class CountedInput extends ProxyInputStream {
  private Progress.Task progress = done -> {};
  private long bytesRead;

  CountedInput(InputStream stored) {
    super(stored);
  }

  void reportTo(Progress.Task task) {
    progress = task;
  }

  long bytesRead() {
    return bytesRead;
  }

  /** Asking a pipe fails in JDK 17, and buffered streams ask. */
  @Override
  public int available() {
    return 0;
  }

  @Override
  protected void afterRead(int bytes) {
    bytesRead += Math.max(0, bytes);
    if (bytesRead > Limits.FILE_BYTES) {
      throw Limits.exceededBytes("it is", Limits.FILE_BYTES);
    }
    progress.reach(bytesRead);
  }
}
