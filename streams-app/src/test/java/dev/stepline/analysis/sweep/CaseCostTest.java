package dev.stepline.analysis.sweep;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CaseCostTest {
  private static Shape shape(Operation operation, String sizes, boolean uneven) {
    Shape even =
        Shape.of(operation, Arrays.stream(sizes.split(" ")).mapToLong(Long::parseLong).toArray());
    return new Shape(operation, even.sizes(), uneven, "");
  }

  @ParameterizedTest
  @CsvSource(
      textBlock =
          """
          # m n k = 2 3 5: 30 multiply-adds; 10 + 15 values in, 6 out.
          GEMM,               BF16, 2 3 5,   false, 60, 62
          GEMM,               FP32, 2 3 5,   false, 60, 124
          GEMM,               FP8,  2 3 5,   false, 60, 37
          LM_HEAD,            FP16, 2 3 5,   false, 60, 62
          MOE_GEMM,           BF16, 2 3 5,   false, 60, 62
          # 16 + 24 values in, and 4 GPUs write 6 each.
          SHARDED_GEMM,       BF16, 2 3 8 4, false, 96, 128
          # Past 32 bits: 2^37 FLOPs; three matrices of 2^24 values.
          GEMM,               BF16, 4096 4096 4096, false, 137438953472, 100663296
          # 3 rows of 8: 24 in, 24 out and 8 weights. The residual adds 24 each way.
          RMS_NORM,           BF16, 3 8,     false, 96, 112
          FUSED_ADD_RMS_NORM, BF16, 3 8,     false, 120, 208
          # 2 tokens of 4 + 2 heads of 8: 96 values in and out, and 16 sines and cosines.
          ROPE,               BF16, 2 4 2 8, false, 288, 416
          SILU_AND_MUL,       BF16, 3 8,     false, 120, 144
          # 200 logits in, and two 32-bit tokens out.
          SAMPLING,           BF16, 2 100,   false, 1000, 408
          # 4 heads, 2 KV heads of 8: a pair is 128 FLOPs, a query 128 bytes, a key 64.
          # Two prompts of 3 have 6 pairs each.
          PREFILL_ATTENTION,  BF16, 4 2 8 8 0 2 3, false, 1536, 1152
          # Prompts of 2 and 4 have 3 and 10.
          PREFILL_ATTENTION,  BF16, 4 2 8 8 0 2 3, true,  1664, 1152
          # A window of 2 over 5 tokens: 1 + 2 + 2 + 2 + 2.
          PREFILL_ATTENTION,  BF16, 4 2 8 8 2 1 5, false, 1152, 960
          # Values of 4: a pair is 96 FLOPs, a query 96 bytes, a key 48.
          PREFILL_ATTENTION,  BF16, 4 2 8 4 0 1 3, false, 576, 432
          DECODE_ATTENTION,   BF16, 4 2 8 8 0 2 10, false, 2560, 1536
          DECODE_ATTENTION,   BF16, 4 2 8 8 4 2 10, false, 1024, 768
          # 20 keys of 8 + 2; each of 4 heads scores 10 values and sums 8.
          MLA_DECODE,         BF16, 4 8 2 2 10, false, 2880, 688
          # 3 tokens, hidden 4, width 2, top 2 of 8: 6 rows, on 6 experts with matrices of 8.
          MOE_W13,            BF16, 3 4 2 8 2, false, 192, 264
          MOE_W2,             BF16, 3 4 2 8 2, false, 96, 168
          MOE_W2,             FP8,  3 4 2 8 2, false, 96, 108
          MOE,                BF16, 3 4 2 8 2, false, 348, 336
          # Skewed, they share 2 experts. With 10 tokens all 8 are read.
          MOE,                BF16, 3 4 2 8 2, true,  348, 144
          MOE,                BF16, 10 4 2 8 2, false, 1160, 544
          """)
  void countsAreThoseWorkedOutOnPaper(
      Operation operation,
      DataType type,
      String sizes,
      boolean uneven,
      double flops,
      double bytes) {
    assertThat(CaseCost.of(shape(operation, sizes, uneven), type))
        .isEqualTo(new CaseCost(flops, bytes));
  }

  @Test
  void aWholeModelHasNoCounts() {
    assertThat(CaseCost.of(Shape.of(Operation.BATCH_DECODE, 1, 8), DataType.BF16)).isNull();
  }

  @Test
  void unevenLengthsKeepTheirMeanAndAreNeverEmpty() {
    for (int batch = 1; batch < 20; batch++) {
      for (int mean = 1; mean < 40; mean++) {
        Shape shape = shape(Operation.MLA_DECODE, "1 1 1 " + batch + " " + mean, true);
        List<Long> lengths = shape.lengths();
        assertThat(lengths).hasSize(batch).allMatch(length -> length > 0);
        assertThat(lengths.stream().mapToLong(each -> each).sum()).isEqualTo((long) batch * mean);
        assertThat(Set.copyOf(lengths).size() > 1).isEqualTo(shape.canBeUneven());
      }
    }
  }
}
