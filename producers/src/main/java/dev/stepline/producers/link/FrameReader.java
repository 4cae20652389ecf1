package dev.stepline.producers.link;

import dev.stepline.schemas.BadInputException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.ReadableByteChannel;
import java.util.function.Consumer;

/** Finds the frames in bytes that come in pieces, and steps over what is damaged. */
public final class FrameReader {
  private static final int FIRST_BYTES = 64 * 1024;

  /** A false header costs a checksum of up to a frame's size, and can come every eight bytes. */
  private static final long MOST_VAIN_BYTES = 256L * Frame.MOST_PAYLOAD_BYTES;

  private ByteBuffer bytes = ByteBuffer.allocate(FIRST_BYTES).order(ByteOrder.LITTLE_ENDIAN);
  private long damagedStretches;
  private long bytesRead;
  private long vainBytes;
  private boolean inDamage;

  /** Reads once, and says whether more may come. A frame's payload lasts only for the call. */
  public boolean read(ReadableByteChannel source, Consumer<Frame> taker) throws IOException {
    int read = source.read(bytes);
    boolean ended = read < 0;
    bytesRead += Math.max(0, read);
    bytes.flip();
    int neededBytes = 0;
    while (neededBytes == 0 && bytes.remaining() >= (ended ? 1 : Frame.HEADER_BYTES)) {
      int size = bytes.remaining() < Frame.HEADER_BYTES ? -1 : Frame.sizeAt(bytes);
      Frame frame = size < 0 || size > bytes.remaining() ? null : Frame.at(bytes);
      if (frame != null) {
        inDamage = false;
        bytes.position(bytes.position() + size);
        taker.accept(frame);
      } else if (size > bytes.remaining() && !ended) {
        neededBytes = size;
      } else {
        skipByte(size > bytes.remaining() ? 0 : Math.max(0, size));
      }
    }
    bytes =
        neededBytes > bytes.capacity()
            ? ByteBuffer.allocate(neededBytes).order(ByteOrder.LITTLE_ENDIAN).put(bytes)
            : bytes.compact();
    return !ended;
  }

  private void skipByte(int checkedBytes) {
    vainBytes += checkedBytes;
    if (vainBytes > MOST_VAIN_BYTES + 8 * bytesRead) {
      throw new BadInputException("its frames are damaged throughout");
    }
    damagedStretches += inDamage ? 0 : 1;
    inDamage = true;
    bytes.position(bytes.position() + 1);
  }

  long bytesRead() {
    return bytesRead;
  }

  public long damagedStretches() {
    return damagedStretches;
  }
}
