package dev.stepline.connectors.report;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.stepline.schemas.JsonOut;
import java.io.ByteArrayOutputStream;
import java.util.function.Consumer;

/** Makes {@code operators.html}: the results of operators that ran alone, with their plots. */
public final class OperatorPage {
  private OperatorPage() {}

  /** The fields are those of {@code operators extract --json}. */
  public static byte[] of(Consumer<JsonOut> fields) {
    ByteArrayOutputStream data = new ByteArrayOutputStream();
    try (JsonOut json = JsonOut.forPage(data)) {
      json.object(() -> fields.accept(json));
    }
    String style = PageFiles.resource("page.css") + PageFiles.resource("operators.css");
    String script =
        "\"use strict\";\n"
            + PageFiles.resource("format.js")
            + PageFiles.resource("operator-plots.js")
            + PageFiles.resource("operators.js");
    String policy =
        "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src "
            + PageFiles.hashOf(style)
            + "; script-src "
            + PageFiles.hashOf(script);
    return PageFiles.resource("operators.html")
        .replace("POLICY_GOES_HERE", policy)
        .replace("/*STYLE*/", style)
        .replace("/*SCRIPT*/", script)
        .replace("DATA_GOES_HERE", data.toString(UTF_8))
        .getBytes(UTF_8);
  }
}
