package dev.stepline.schemas;

/** Where long work reports how far it is. */
public interface Progress {
  Progress NONE = (label, total) -> done -> {};

  Task start(String label, long total);

  /** One piece of work. */
  interface Task extends AutoCloseable {
    void reach(long done);

    @Override
    default void close() {}
  }
}
