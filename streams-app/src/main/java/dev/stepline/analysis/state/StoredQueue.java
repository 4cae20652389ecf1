package dev.stepline.analysis.state;

import static java.util.Objects.requireNonNull;

import dev.stepline.analysis.avro.QueueBounds;
import dev.stepline.analysis.avro.QueuePage;
import dev.stepline.schemas.EventCodec;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.apache.avro.specific.SpecificRecord;
import org.jspecify.annotations.Nullable;

/**
 * A first-in, first-out queue that survives a restart. It is stored in pages, each written once and
 * well under Kafka's record limit; only the first few stay on the heap. An element must not change
 * once it is added.
 */
public final class StoredQueue<T extends SpecificRecord> implements RunMemory.Saveable {
  private static final int PAGE_BYTES = 128 * 1024;
  private static final int MOST_CACHED_PAGES = 16;

  private final RunMemory memory;
  private final String key;
  private final Class<T> type;
  private final StoredValue<QueueBounds> bounds;

  /** The stored pages from the head on, as far as they are cached. */
  private final Deque<Deque<T>> cachedPages = new ArrayDeque<>();

  private final Deque<T> unsaved = new ArrayDeque<>();
  private long cachedElements;

  StoredQueue(RunMemory memory, String key, Class<T> type) {
    this.memory = memory;
    this.key = key;
    this.type = type;
    this.bounds = new StoredValue<>(memory, key, new QueueBounds(0L, 0L, 0L));
  }

  public void add(T element) {
    unsaved.add(element);
    bounds.edit().setTail(bounds.get().getTail() + 1);
    memory.markChanged(this);
  }

  public long size() {
    return bounds.get().getTail() - bounds.get().getHead();
  }

  public boolean isEmpty() {
    return size() == 0;
  }

  public @Nullable T peek() {
    return storedElements() == 0 ? unsaved.peek() : headPage().peek();
  }

  public T remove() {
    boolean stored = storedElements() > 0;
    Deque<T> source = stored ? headPage() : unsaved;
    T element = source.remove();
    QueueBounds edited = bounds.edit();
    edited.setHead(edited.getHead() + 1);
    if (stored) {
      cachedElements--;
      if (!source.isEmpty()) {
        return element;
      }
      cachedPages.remove();
      memory.store().delete(pageKey(edited.getPage()));
    }
    edited.setPage(edited.getHead());
    return element;
  }

  /** Every element, oldest first. */
  public List<T> readAll() {
    List<T> all = new ArrayList<>();
    long page = bounds.get().getPage();
    while (all.size() < storedElements()) {
      all.addAll(readPage(page));
      page = bounds.get().getHead() + all.size();
    }
    all.addAll(unsaved);
    return all;
  }

  @Override
  public void save() {
    while (!unsaved.isEmpty()) {
      boolean cacheHasAll = cachedElements == storedElements();
      long first = bounds.get().getTail() - unsaved.size();
      Deque<T> elements = new ArrayDeque<>();
      List<ByteBuffer> encoded = new ArrayList<>();
      for (int bytes = 0; bytes < PAGE_BYTES && !unsaved.isEmpty(); ) {
        T element = unsaved.remove();
        byte[] next = EventCodec.of(type).encode(element);
        elements.add(element);
        encoded.add(ByteBuffer.wrap(next));
        bytes += next.length;
      }
      memory
          .store()
          .put(pageKey(first), EventCodec.of(QueuePage.class).encode(new QueuePage(encoded)));
      if (cacheHasAll && cachedPages.size() < MOST_CACHED_PAGES) {
        cache(elements);
      }
    }
  }

  private long storedElements() {
    return size() - unsaved.size();
  }

  private Deque<T> headPage() {
    if (cachedPages.isEmpty()) {
      cache(readPage(bounds.get().getPage()));
    }
    return cachedPages.element();
  }

  private void cache(Deque<T> page) {
    cachedPages.add(page);
    cachedElements += page.size();
  }

  /** The elements of a page that are still in the queue. */
  private Deque<T> readPage(long first) {
    byte[] stored = requireNonNull(memory.store().get(pageKey(first)), pageKey(first));
    Deque<T> elements = new ArrayDeque<>();
    long index = first;
    for (ByteBuffer encoded : EventCodec.of(QueuePage.class).decode(stored).getElements()) {
      if (index++ >= bounds.get().getHead()) {
        byte[] bytes = new byte[encoded.remaining()];
        encoded.get(bytes);
        elements.add(EventCodec.of(type).decode(bytes));
      }
    }
    return elements;
  }

  private String pageKey(long first) {
    return key + "/" + first;
  }
}
