package dev.stepline.schemas;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.stepline.schemas.avro.WorkColumns;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

class ColumnsTest {
  @Property(seed = "1", tries = 60)
  void anyRowsSurviveEncoding(@ForAll long seed, @ForAll @IntRange(max = 9000) int rows) {
    Random random = new Random(seed);
    List<GpuOp> ops = Stream.generate(() -> randomOp(random)).limit(rows).toList();
    var codec = EventCodec.of(WorkColumns.class);
    List<GpuOp> decoded = new ArrayList<>();
    var chunker =
        new WorkColumnsCodec.Chunker(
            columns -> {
              byte[] bytes = codec.encode(columns);
              assertThat(bytes.length)
                  .isLessThanOrEqualTo(WorkColumnsCodec.sizeBytes(columns))
                  .isLessThan(600_000);
              decoded.addAll(WorkColumnsCodec.decode(codec.decode(bytes)));
              assertThat(WorkColumnsCodec.lastLaunchNs(columns))
                  .isEqualTo(decoded.get(decoded.size() - 1).launchNs());
            });
    ops.forEach(chunker);
    chunker.flush();
    assertThat(decoded).isEqualTo(ops);
  }

  @Property(seed = "3", tries = 20)
  void copiedRowsGiveTheSameBytesAsTheirObjects(@ForAll long seed) {
    Random random = new Random(seed);
    List<WorkColumns> copied = new ArrayList<>();
    List<WorkColumns> added = new ArrayList<>();
    var copier = new WorkColumnsCodec.Chunker(copied::add);
    var adder = new WorkColumnsCodec.Chunker(added::add);
    for (int batch = 0; batch < 4; batch++) {
      var rows =
          new WorkRows(
              WorkColumnsCodec.encode(
                  Stream.generate(() -> randomOp(random)).limit(1500).toList()));
      for (int row = random.nextInt(100); row < rows.size(); row++) {
        copier.add(rows, row);
        adder.accept(rows.op(row));
      }
    }
    copier.flush();
    adder.flush();
    assertThat(copied).isEqualTo(added);
  }

  @Test
  void aShortColumnIsRefused() {
    var encoder = new WorkColumnsCodec.Encoder();
    encoder.add(randomOp(new Random(1)));
    WorkColumns columns = encoder.build();
    columns.setRows(2);
    assertThatThrownBy(() -> WorkColumnsCodec.decode(columns)).hasMessageContaining("fewer values");
  }

  @Property(seed = "2", tries = 200)
  void aUnionEqualsCountingEachInstant(
      @ForAll long seed, @ForAll @IntRange(max = 120) int intervals) {
    Random random = new Random(seed);
    IntervalUnion union = new IntervalUnion();
    BitSet instants = new BitSet();
    for (int i = 0; i < intervals; i++) {
      int start = random.nextInt(1000);
      int end = start + random.nextInt(20);
      union.add(start, end);
      instants.set(start, end);
    }
    assertThat(union.totalNs()).isEqualTo(instants.cardinality());
    assertThat(union.totalWithinNs(300, 600)).isEqualTo(instants.get(300, 600).cardinality());
  }

  private static GpuOp randomOp(Random random) {
    String name =
        random.nextInt(200) == 0
            ? random.nextInt() + "\u6838".repeat(8000)
            : "k" + random.nextInt(9);
    return new GpuOp(
        GpuOp.Kind.ofCode(random.nextInt(5)),
        name,
        random.nextBoolean(),
        random.nextBoolean(),
        random.nextLong(),
        random.nextLong(),
        random.nextBoolean(),
        random.nextLong(),
        random.nextLong(),
        random.nextInt(),
        random.nextLong(),
        random.nextBoolean() ? null : "1,1,1,32,1,1",
        0,
        null,
        random.nextBoolean() ? null : "[[4,8]]");
  }
}
