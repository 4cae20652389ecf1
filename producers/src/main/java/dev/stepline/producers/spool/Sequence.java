package dev.stepline.producers.spool;

import dev.stepline.schemas.Digests;
import dev.stepline.schemas.EventCodec;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/** Records kept in a {@link Spool}: appended, then read in order any number of times. */
public final class Sequence<T extends SpecificRecord> implements Iterable<T> {
  private static final int PAGE_BYTES = 32 * 1024;

  private final Spool spool;
  private final Class<T> type;
  private final List<Spool.Page> pages = new ArrayList<>();
  private final MessageDigest content = Digests.sha256();
  private final ByteArrayOutputStream unwritten = new ByteArrayOutputStream();
  private long size;
  private byte @Nullable [] digest;

  Sequence(Spool spool, Class<T> type) {
    this.spool = spool;
    this.type = type;
  }

  public void add(T record) {
    byte[] bytes = EventCodec.of(type).encode(record);
    content.update(bytes);
    unwritten.writeBytes(ByteBuffer.allocate(Integer.BYTES).putInt(bytes.length).array());
    unwritten.writeBytes(bytes);
    size++;
    if (unwritten.size() >= PAGE_BYTES) {
      flush();
    }
  }

  public long size() {
    return size;
  }

  /** Of all the records. Add no more afterwards. */
  public byte[] digest() {
    if (digest == null) {
      digest = content.digest();
    }
    return digest.clone();
  }

  @Override
  public Iterator<T> iterator() {
    flush();
    Iterator<Spool.Page> unread = pages.iterator();
    return new Iterator<>() {
      private ByteBuffer page = ByteBuffer.allocate(0);

      @Override
      public boolean hasNext() {
        return page.hasRemaining() || unread.hasNext();
      }

      @Override
      public T next() {
        if (!page.hasRemaining()) {
          page = spool.read(unread.next());
        }
        byte[] bytes = new byte[page.getInt()];
        page.get(bytes);
        return EventCodec.of(type).decode(bytes);
      }
    };
  }

  private void flush() {
    if (unwritten.size() > 0) {
      pages.add(spool.write(ByteBuffer.wrap(unwritten.toByteArray())));
      unwritten.reset();
    }
  }
}
