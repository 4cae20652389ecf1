package dev.stepline.analysis.layers;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.stepline.schemas.BadInputException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The names here are made up. */
class KernelCategoriesTest {
  private static final List<String[]> BUILT_IN =
      KernelCategories.builtInFile()
          .lines()
          .skip(1)
          .filter(line -> !line.isBlank() && !line.startsWith("#"))
          .map(line -> line.split(",", 3))
          .toList();

  @ParameterizedTest
  @CsvSource({
    "abc,x_ABC_y,true",
    "abc,ab_c,false",
    "a*c,xaxxcx,true",
    "a*c,ac,true",
    "a*c,ca,false",
    "ab*bc,abc,false",
    "^ab,abx,true",
    "^ab,xab,false",
    "^*ab,xab,true",
    "a^b,a^b,true",
    "a.c,abc,false"
  })
  void onlyAStarAndALeadingCaretAreSpecial(String pattern, String name, boolean matches) {
    assertThat(new CategoryRule("gemm", "own", pattern).matches(CategoryRule.Name.of(name)))
        .isEqualTo(matches);
  }

  @Test
  void theFirstRuleThatMatchesWinsAndAUsersComeFirst() {
    var categories =
        new KernelCategories(
            List.of(
                new CategoryRule("MoE", "Narrow", "my_gemm"),
                new CategoryRule("norm", "wide", "my_")));

    assertThat(categories.of("my_gemm")).isEqualTo(new KernelCategory(KernelGroup.MOE, "narrow"));
    assertThat(categories.of("my_silu").key()).isEqualTo("wide");
    assertThat(categories.of("their_gemm").key()).isEqualTo("gemm");
    assertThat(categories.of("novel")).isEqualTo(KernelCategory.NONE);
  }

  @ParameterizedTest
  @CsvSource({
    "gemma_rmsnorm,rmsnorm",
    "flash_fwd_splitkv_combine,attention_combine",
    "flash_fwd_mla_combine,mla_combine",
    "store_indexer,indexer_store",
    "triton_poi_fused_all_reduce_0,fused_elementwise",
    "triton_red_fused_addmm_rsqrt_0,rmsnorm",
    "fprop_implicit_gemm,convolution",
    "cutlass_gemm_silu,gemm"
  })
  void aNameWithTwoTellingWordsGetsTheRightCategory(String name, String key) {
    assertThat(new KernelCategories().of(name).key()).isEqualTo(key);
  }

  @ParameterizedTest
  @CsvSource({
    "nonsense,own,abc,is not a group",
    "gemm,'',abc,needs a category",
    "gemm,own,^*,some text"
  })
  void aBadRuleIsRefused(String group, String category, String pattern, String why) {
    assertThatThrownBy(() -> new CategoryRule(group, category, pattern))
        .isInstanceOf(BadInputException.class)
        .hasMessageContaining(why);
  }

  /**
   * A rule that matches another's pattern, with its gaps filled, matches all that the other does.
   */
  @Test
  void noBuiltInRuleIsWhollyShadowedByAnEarlierOne() {
    List<CategoryRule> earlier = new ArrayList<>();
    List<String> shadowed = new ArrayList<>();
    for (String[] cells : BUILT_IN) {
      String pattern = cells[2].replace('*', '#');
      var name =
          CategoryRule.Name.of(pattern.startsWith("^") ? pattern.substring(1) : "#" + pattern);
      if (earlier.stream().anyMatch(rule -> rule.matches(name))) {
        shadowed.add(cells[2]);
      }
      earlier.add(new CategoryRule(cells[0], cells[1], cells[2]));
    }

    assertThat(earlier).isNotEmpty();
    assertThat(shadowed).isEmpty();
  }

  @Test
  void aBuiltInCategoryBelongsToOneGroup() {
    assertThat(
            BUILT_IN.stream()
                .map(cells -> List.of(cells[0], cells[1]))
                .distinct()
                .map(pair -> pair.get(1)))
        .doesNotHaveDuplicates();
  }
}
