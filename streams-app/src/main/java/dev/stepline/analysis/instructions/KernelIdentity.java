package dev.stepline.analysis.instructions;

import java.util.HashSet;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Tells whether two tools mean the same kernel. Tracers give mangled names, and each profiler
 * demangles in a way of its own, so names are compared by what all spellings share: the function's
 * own name, and the identifiers in its namespaces, template arguments and parameters.
 */
final class KernelIdentity {
  private static final String MANGLED = "_Z";
  private static final Pattern NUMBERED = Pattern.compile("L?(\\d{1,4})");
  private static final Pattern UNNAMED = Pattern.compile("\\(anonymous namespace\\)::|<unnamed>::");
  private static final Pattern FUNCTION =
      Pattern.compile("(?<![\\w$])([\\w$]++)(?:\\[abi:\\w+])*+\\s*+(?:[<(]|$)");
  private static final Pattern IDENTIFIER = Pattern.compile("(?<![\\w$])[A-Za-z_$][\\w$]*+");

  /** What a demangler writes where the mangled name has a code. */
  private static final Pattern UNMANGLED =
      Pattern.compile(
          "void|bool|char(8_t|16_t|32_t)?|wchar_t|short|int|long|signed|unsigned|__int128|float|double|half|_Float\\d+|__bf16|const|volatile|restrict|true|false|std|allocator|(basic_)?string|char_traits|nullptr(_t)?|decltype|sizeof|auto|noexcept|operator|lambda|instance|unnamed|type|parm|abi|T\\d+");

  private final String name;
  private final String function;
  private final Set<String> identifiers = new HashSet<>();

  KernelIdentity(String name) {
    this.name = name;
    if (isMangled()) {
      function = mangledFunction(name);
      return;
    }
    String plain = UNNAMED.matcher(name).replaceAll("");
    Matcher own = FUNCTION.matcher(plain);
    function = own.find() ? own.group(1) : name;
    for (Matcher each = IDENTIFIER.matcher(plain); each.find(); ) {
      // A name that was cut to a limit can end within an identifier.
      if (each.end() < plain.length() && !UNMANGLED.matcher(each.group()).matches()) {
        identifiers.add(each.group());
      }
    }
  }

  /** A kernel is never a member of a class, so only namespaces come before its name. */
  private static String mangledFunction(String name) {
    boolean nested = name.startsWith(MANGLED + "N");
    String last = name;
    int at = MANGLED.length() + (nested ? 1 : 0);
    for (Matcher length = NUMBERED.matcher(name); length.region(at, name.length()).lookingAt(); ) {
      at = Math.min(name.length(), length.end() + Integer.parseInt(length.group(1)));
      last = name.substring(length.end(), at);
      if (!nested) {
        break;
      }
    }
    return last;
  }

  /** Without namespaces or arguments. */
  String function() {
    return function;
  }

  boolean isSameAs(KernelIdentity other) {
    if (name.equals(other.name)) {
      return true;
    } else if (!function.equals(other.function) || (isMangled() && other.isMangled())) {
      return false;
    } else if (isMangled() || other.isMangled()) {
      return isMangled() ? other.fitsMangled(name) : fitsMangled(other.name);
    }
    return identifiers.isEmpty()
        || other.identifiers.isEmpty()
        || identifiers.equals(other.identifiers);
  }

  private boolean fitsMangled(String mangled) {
    return identifiers.stream().allMatch(each -> mangled.contains(each.length() + each));
  }

  private boolean isMangled() {
    return name.startsWith(MANGLED);
  }
}
