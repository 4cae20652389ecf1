package dev.stepline.producers.nsys;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.producers.input.FileContents;
import dev.stepline.producers.input.FormatReader;
import dev.stepline.producers.input.InputFile;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import java.io.File;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.TimeUnit;
import org.apache.commons.io.FilenameUtils;

/** Reads a {@code .nsys-rep}, a closed format, by having {@code nsys} export it. */
public final class NsysReportReader implements FormatReader {
  private static final String MAGIC = "NVIDIA Tegra Profiler Report";
  private static final int EXPORT_LIMIT_MINUTES = 60;

  @Override
  public String format() {
    return "nsys-report";
  }

  @Override
  public boolean recognises(InputFile file) {
    // The format is not documented, so the name counts too, once no other reader wants the file.
    return file.head().startsWith(MAGIC) || file.path().toString().endsWith(".nsys-rep");
  }

  /** Where {@code nsys export} puts this report's export by default. */
  public static Path exportOf(Path report) {
    return Path.of(FilenameUtils.removeExtension(report.toString()) + ".sqlite");
  }

  @Override
  public void read(InputFile file, FileContents into) throws IOException {
    Path nsys =
        Arrays.stream(into.options().searchPath().split(File.pathSeparator))
            .filter(folder -> !folder.isEmpty())
            .map(folder -> Path.of(folder, "nsys"))
            .filter(program -> Files.isRegularFile(program) && Files.isExecutable(program))
            .findFirst()
            .orElseThrow(
                () ->
                    new BadInputException(
                        "nsys is not on the PATH; export the report and give Stepline the result: nsys export -t sqlite -o "
                            + quoted(exportOf(file.path()))
                            + " "
                            + quoted(file.path())));
    Path export = file.temporaryFile(".sqlite");
    Path log = file.temporaryFile(".log");
    Process process =
        new ProcessBuilder(
                nsys.toString(),
                "export",
                "-t",
                "sqlite",
                "--force-overwrite",
                "true",
                "-o",
                export.toString(),
                file.plainPath().toAbsolutePath().toString())
            .redirectErrorStream(true)
            .redirectOutput(log.toFile())
            .start();
    process.getOutputStream().close();
    try {
      if (!process.waitFor(EXPORT_LIMIT_MINUTES, TimeUnit.MINUTES)) {
        throw new BadInputException(
            "nsys export did not finish in " + EXPORT_LIMIT_MINUTES + " minutes");
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new InterruptedIOException("interrupted");
    } finally {
      process.destroy();
    }
    if (process.exitValue() != 0 || !Files.exists(export) || Files.size(export) == 0) {
      String said = new String(Files.readAllBytes(log), UTF_8).strip().replaceAll("\\s+", " ");
      throw new BadInputException("nsys export failed: " + Text.shorten(said, 300));
    }
    NsysExportReader.read(file, export, into);
  }

  /** Safe to paste into a shell. */
  private static String quoted(Path path) {
    String text = path.toString();
    return text.matches("[\\w./][\\w./-]*") ? text : "'" + text.replace("'", "'\\''") + "'";
  }
}
