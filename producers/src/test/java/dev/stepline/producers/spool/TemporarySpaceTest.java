package dev.stepline.producers.spool;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.File;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class TemporarySpaceTest {
  @Test
  void writingStopsBeforeTheFolderIsFull() {
    AtomicLong freeBytes = new AtomicLong(1_000_000_000);
    TemporarySpace space =
        new TemporarySpace(
            new File("small") {
              @Override
              public long getUsableSpace() {
                return freeBytes.get();
              }

              @Override
              public long getTotalSpace() {
                return 1_000_000_000;
              }
            });

    assertThatThrownBy(
            () -> {
              for (; freeBytes.get() > 0; freeBytes.addAndGet(-1_000_000)) {
                space.take(1_000_000);
              }
            })
        .hasMessageContaining("the temporary folder small has under 100 MB free");
    assertThat(freeBytes.get()).isBetween(80_000_000L, 100_000_000L);
  }
}
