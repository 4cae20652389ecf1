package dev.stepline.connectors.report;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.Digests;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Base64;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.commons.io.IOUtils;

/**
 * The page as one document. Served and offline it differs only in its data and in what it may
 * connect to.
 */
public final class PageFiles {
  private static final List<String> SCRIPTS =
      List.of(
          "format",
          "clock",
          "link",
          "served",
          "packed",
          "buckets",
          "embedded",
          "perfetto",
          "canvas",
          "chart",
          "gauges",
          "timeline",
          "layergrid",
          "layermap",
          "findings",
          "instructions",
          "load",
          "tables",
          "simulation",
          "step",
          "runs",
          "range",
          "page");
  private static final String DATA_MARK = "DATA_GOES_HERE";
  private static final String STYLE = resource("page.css");
  private static final String SCRIPT =
      SCRIPTS.stream()
          .map(name -> resource(name + ".js"))
          .collect(Collectors.joining("\n", "\"use strict\";\n", ""));
  private static final String POLICY =
      "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:; style-src "
          + hashOf(STYLE)
          + "; script-src "
          + hashOf(SCRIPT);
  private static final String SERVED_POLICY = POLICY + "; connect-src 'self'";
  private static final String OFFLINE = document(POLICY);

  private PageFiles() {}

  /** The page that takes its data from the API. */
  public static byte[] served() {
    return document(SERVED_POLICY).replace(DATA_MARK, "null").getBytes(UTF_8);
  }

  static byte[] beforeData() {
    return OFFLINE.substring(0, OFFLINE.indexOf(DATA_MARK)).getBytes(UTF_8);
  }

  static byte[] afterData() {
    return OFFLINE.substring(OFFLINE.indexOf(DATA_MARK) + DATA_MARK.length()).getBytes(UTF_8);
  }

  private static String document(String policy) {
    return resource("page.html")
        .replace("POLICY_GOES_HERE", policy)
        .replace("/*STYLE*/", STYLE)
        .replace("/*SCRIPT*/", SCRIPT);
  }

  private static String hashOf(String source) {
    return "'sha256-"
        + Base64.getEncoder().encodeToString(Digests.sha256().digest(source.getBytes(UTF_8)))
        + "'";
  }

  /** A browser hashes a script after it has made its line ends LF. */
  private static String resource(String name) {
    try {
      return IOUtils.toString(requireNonNull(PageFiles.class.getResource(name), name), UTF_8)
          .replace("\r\n", "\n");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
