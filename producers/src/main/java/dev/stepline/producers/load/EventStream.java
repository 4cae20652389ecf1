package dev.stepline.producers.load;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Arrays;

/** Cuts bytes into server-sent events, wherever the packets happen to end. */
final class EventStream {

  static final int MOST_EVENT_BYTES = 4 << 20;

  private static final byte[] DATA = "data:".getBytes(US_ASCII);

  /** Older llama.cpp servers report a failure in a field of this name. */
  private static final byte[] ERROR = "error:".getBytes(US_ASCII);

  private static final byte[] EVENT = "event:".getBytes(US_ASCII);
  private static final byte[] MARK = "\uFEFF".getBytes(UTF_8);

  private final Listener listener;

  /** The event's data so far, and after it the line that is being read. */
  private byte[] held = new byte[512];

  private int dataBytes;
  private int heldBytes;
  private boolean afterReturn;
  private boolean isError;
  private boolean isPing;

  /** Takes each event's data, which is valid only during the call. */
  interface Listener {
    void onEvent(byte[] data, int length, boolean isError);
  }

  EventStream(Listener listener) {
    this.listener = listener;
  }

  /** Returns false if an event has grown too large. */
  boolean accept(byte[] bytes, int length) {
    int from = 0;
    for (int at = 0; at < length; at++) {
      byte next = bytes[at];
      if (next == '\n' || next == '\r') {
        hold(bytes, from, at);
        if (heldBytes > MOST_EVENT_BYTES) {
          return false;
        }
        if (next == '\r' || !afterReturn) {
          endLine();
        }
        afterReturn = next == '\r';
        from = at + 1;
      }
    }
    hold(bytes, from, length);
    return heldBytes <= MOST_EVENT_BYTES;
  }

  /** At the stream's proper end, which some servers do not put a blank line before. */
  void flush() {
    endLine();
    endLine();
  }

  private void hold(byte[] bytes, int from, int to) {
    if (to > from) {
      if (heldBytes + to - from > held.length) {
        held = Arrays.copyOf(held, 2 * (heldBytes + to - from));
      }
      System.arraycopy(bytes, from, held, heldBytes, to - from);
      heldBytes += to - from;
      afterReturn = false;
    }
  }

  private void endLine() {
    int start = has(dataBytes, MARK) ? dataBytes + MARK.length : dataBytes;
    if (start == heldBytes) {
      if (dataBytes > 0 && !isPing) {
        listener.onEvent(held, dataBytes - 1, isError);
      }
      dataBytes = 0;
      isError = false;
      isPing = false;
    } else if (has(start, DATA)) {
      keepValue(start + DATA.length);
    } else if (has(start, ERROR)) {
      isError = true;
      keepValue(start + ERROR.length);
    } else if (has(start, EVENT)) {
      String name = new String(held, start, heldBytes - start, UTF_8);
      isError |= name.endsWith("error");
      isPing = name.endsWith("ping");
    }
    heldBytes = dataBytes;
  }

  private void keepValue(int afterName) {
    int from = afterName < heldBytes && held[afterName] == ' ' ? afterName + 1 : afterName;
    System.arraycopy(held, from, held, dataBytes, heldBytes - from);
    dataBytes += heldBytes - from;
    held[dataBytes++] = '\n';
  }

  private boolean has(int start, byte[] prefix) {
    return heldBytes - start >= prefix.length
        && held[start] == prefix[0]
        && Arrays.equals(held, start, start + prefix.length, prefix, 0, prefix.length);
  }
}
