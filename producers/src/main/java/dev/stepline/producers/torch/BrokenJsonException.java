package dev.stepline.producers.torch;

/** A fault in a trace's JSON. A trace may have one in every frame, so it has no stack trace. */
final class BrokenJsonException extends Exception {
  private static final long serialVersionUID = 1L;

  BrokenJsonException(String message) {
    super(message, null, false, false);
  }
}
