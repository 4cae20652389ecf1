package dev.stepline.analysis.instructions;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SequenceAlignmentTest {
  /** Against a list of every best alignment. */
  @Test
  void exactlyThePairsThatAllBestAlignmentsShareAreKept() {
    Random random = new Random(7);
    for (int round = 0; round < 3000; round++) {
      int[] left = random.ints(random.nextInt(12), 0, 2 + round % 6).toArray();
      int[] right = random.ints(random.nextInt(12), 0, 2 + round % 6).toArray();
      List<Map<Integer, Integer>> all = new ArrayList<>();
      extend(left, right, 0, 0, new HashMap<>(), all);
      int most = all.stream().mapToInt(Map::size).max().orElseThrow();
      all.removeIf(pairs -> pairs.size() < most);
      int[] found = SequenceAlignment.of(left.length, right.length, (i, j) -> left[i] == right[j]);
      for (int i = 0; i < left.length; i++) {
        int index = i;
        Set<Integer> partners =
            all.stream().map(pairs -> pairs.getOrDefault(index, -1)).collect(Collectors.toSet());
        assertThat(Math.max(-1, found[i]))
            .as("%s in %s at %d", Arrays.toString(left), Arrays.toString(right), i)
            .isEqualTo(partners.size() == 1 ? partners.iterator().next() : -1);
      }
    }
  }

  private static void extend(
      int[] left,
      int[] right,
      int fromLeft,
      int fromRight,
      Map<Integer, Integer> pairs,
      List<Map<Integer, Integer>> all) {
    int before = all.size();
    for (int i = fromLeft; i < left.length; i++) {
      for (int j = fromRight; j < right.length; j++) {
        if (left[i] == right[j]) {
          pairs.put(i, j);
          extend(left, right, i + 1, j + 1, pairs, all);
          pairs.remove(i);
        }
      }
    }
    if (all.size() == before) {
      all.add(Map.copyOf(pairs));
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "_Z6vecAddIfEvPT_S1_S1_i | void vecAdd<float>(float*, float*, float*, int) | true",
        "_ZN4vllm15rms_norm_kernelIN3c108BFloat16EEEvPT_ | void vllm::rms_norm_kernel<c10::BFloat16>(T1 *) | true",
        "_ZN4vllm15rms_norm_kernelIN3c104HalfEEEvPT_ | void vllm::rms_norm_kernel<c10::BFloat16>(T1 *) | false",
        "_ZN2at6native12_GLOBAL__N_14fillEv | at::native::(anonymous namespace)::fill() | true",
        "_Z4fillv | fill_all() | false",
        "triton_poi_fused_0 | triton_poi_fused_1 | false"
      })
  void namesAreTheSameInAnySpelling(String traced, String timed, boolean same) {
    assertThat(new KernelIdentity(traced).isSameAs(new KernelIdentity(timed))).isEqualTo(same);
  }
}
