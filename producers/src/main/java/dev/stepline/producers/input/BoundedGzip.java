package dev.stepline.producers.input;

import dev.stepline.schemas.BadInputException;
import java.io.FilterInputStream;
import java.io.IOException;
import java.util.zip.GZIPInputStream;

/** Decompresses gzip, and refuses data that was made to go on without end. */
final class BoundedGzip extends GZIPInputStream {
  private static final int BUFFER_BYTES = 64 * 1024;
  private static final int MOST_EMPTY_MEMBERS = 100;

  private final CountedInput compressed;
  private long expandedBytes;
  private int emptyMembers;

  BoundedGzip(CountedInput compressed) throws IOException {
    super(
        new FilterInputStream(compressed) {
          /** At 0 the JDK looks for no further member, though a pipe may only be slow. */
          @Override
          public int available() {
            return 1;
          }
        },
        BUFFER_BYTES);
    this.compressed = compressed;
  }

  @Override
  public int read(byte[] into, int offset, int length) throws IOException {
    // The JDK calls this again from within, at the end of each member.
    if (emptyMembers++ > MOST_EMPTY_MEMBERS) {
      throw Limits.exceeded("its gzip data has", MOST_EMPTY_MEMBERS, "empty members in a row");
    }
    boolean outermost = emptyMembers == 1;
    int count = super.read(into, offset, length);
    if (outermost) {
      emptyMembers = 0;
      expandedBytes += Math.max(0, count);
      checkSize();
    }
    return count;
  }

  private void checkSize() {
    if (expandedBytes > Limits.FILE_BYTES) {
      throw Limits.exceededBytes("it expands to", Limits.FILE_BYTES);
    } else if (expandedBytes > Limits.BYTES_OF_ANY_EXPANSION
        && expandedBytes > Limits.EXPANSION * (compressed.bytesRead() - inf.getRemaining())) {
      throw new BadInputException(
          "it expands over "
              + Limits.EXPANSION
              + " times, which is the limit; if you trust it, decompress it first");
    }
  }
}
