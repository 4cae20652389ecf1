package dev.stepline.analysis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import org.apache.avro.Schema;
import org.apache.avro.specific.SpecificRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** Records that decode but make no sense must not make the analysis throw, hang or flood. */
class AbsurdValuesTest {
  private static final long[] ABSURD = {
    Long.MIN_VALUE,
    Long.MIN_VALUE + 1,
    -1,
    0,
    1,
    1L << 31,
    1L << 62,
    Long.MAX_VALUE - 1,
    Long.MAX_VALUE
  };

  @Test
  @Timeout(value = 120, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
  void extremeNumbersAnywhereAreTakenOrRejected() {
    for (int seed = 0; seed < Integer.getInteger("stepline.test.tries", 100); seed++) {
      LiveEvents live = new LiveEvents(2);
      for (int second = 0; second < 4; second++) {
        for (int rank = 0; rank < 2; rank++) {
          live.send(rank, second * 100L, second * 100L + 100, step -> step % 150 > 140);
        }
      }
      live.finish(0);
      live.finish(1);
      Random random = new Random(seed);
      for (int i = 0; i < 6; i++) {
        spoil(live.events.get(1 + random.nextInt(live.events.size() - 1)), random);
      }
      assertThatCode(() -> assertThat(live.analyse().records).hasSizeLessThan(1000))
          .as("seed " + seed)
          .doesNotThrowAnyException();
    }
  }

  /** Sets one number, at any depth, and says whether it found one. */
  private static boolean spoil(Object value, Random random) {
    if (value instanceof List<?> list) {
      return !list.isEmpty() && spoil(list.get(random.nextInt(list.size())), random);
    } else if (value instanceof SpecificRecord record) {
      List<Schema.Field> fields = new ArrayList<>(record.getSchema().getFields());
      Collections.shuffle(fields, random);
      for (Schema.Field field : fields) {
        if (field.schema().toString().matches("(\\[\"null\",)?\"long\"]?")) {
          record.put(field.pos(), ABSURD[random.nextInt(ABSURD.length)]);
          return true;
        } else if (spoil(record.get(field.pos()), random)) {
          return true;
        }
      }
    }
    return false;
  }
}
