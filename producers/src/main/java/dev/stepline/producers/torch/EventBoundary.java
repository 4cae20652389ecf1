package dev.stepline.producers.torch;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Finds the event after a broken one. PyTorch sometimes writes an event with raw quotes, bare words
 * or invalid UTF-8 in it.
 */
final class EventBoundary {
  static final int NONE = -1;

  private static final int MOST_EVENT_BYTES = 256 * 1024;
  private static final Pattern NEXT_EVENT =
      Pattern.compile("\\}\\s*,\\s*(\\{\\s*\"([^\"]*)\"\\s*:)");

  private EventBoundary() {}

  /**
   * Its index in the window; {@link #NONE} unless going there is sure to pass over no other event.
   *
   * @param firstKey the key that the broken event, and so presumably the next, begins with
   */
  static int after(ByteWindow window, int eventStart, String firstKey) throws IOException {
    for (int length = 512; length <= MOST_EVENT_BYTES; length *= 2) {
      if (eventStart + length > window.filled()) {
        window.extend();
      }
      int known = Math.min(length, window.filled() - eventStart);
      // One character a byte, so that indexes agree.
      String text = new String(window.bytes(), eventStart, known, StandardCharsets.ISO_8859_1);
      for (Matcher next = NEXT_EVENT.matcher(text); next.find(); ) {
        if (next.group(2).equals(firstKey)) {
          String skipped = text.substring(0, next.start(1));
          boolean oneEvent = skipped.indexOf("\"ph\"") == skipped.lastIndexOf("\"ph\"");
          return oneEvent ? eventStart + next.start(1) : NONE;
        }
      }
    }
    return NONE;
  }
}
