package dev.stepline.producers.profile;

import dev.stepline.schemas.BadInputException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Nsight Systems' command line.
 *
 * @param help what {@code nsys profile --help} prints, since its flags vary with the release
 */
public record NsysTool(Path program, String help) {
  public static final String EXPORT = "profile.sqlite";
  public static final String REPORT = "profile.nsys-rep";

  private static final String DISCARD_ENVIRONMENT = "--discard-environment";

  public static NsysTool at(Path program, Map<String, String> variables, Path scratchFile) {
    String help =
        ChildProcess.ask(List.of(program.toString(), "profile", "--help"), variables, scratchFile);
    if (!help.contains("--capture-range-end")) {
      throw new BadInputException(program + " is not Nsight Systems, or is too old a release");
    }
    return new NsysTool(program, help);
  }

  /** A report is in a closed format, so nothing can be taken out of it afterwards. */
  public boolean canLeaveOutEnvironment() {
    return help.contains(DISCARD_ENVIRONMENT);
  }

  /** Runs the command, and writes {@link #REPORT} and {@link #EXPORT} in the folder. */
  public List<String> around(List<String> command, Path folder) {
    List<String> line = new ArrayList<>(List.of(program.toString(), "profile"));
    // Sampling the CPU needs rights that containers lack, and would only add overhead.
    line.addAll(List.of("--trace=cuda,nvtx", "--sample=none", "--cpuctxsw=none"));
    // By default, the end of the range would kill the program.
    line.addAll(List.of("--capture-range=cudaProfilerApi", "--capture-range-end=stop"));
    Stream.of("--cuda-graph-trace=node", "--cuda-event-trace=false", DISCARD_ENVIRONMENT + "=true")
        .filter(flag -> help.contains(flag.substring(0, flag.indexOf('='))))
        .forEach(line::add);
    line.add("--export=sqlite");
    line.add("--output=" + folder.resolve("profile").toString().replace("%", "%%"));
    line.addAll(command);
    return line;
  }
}
