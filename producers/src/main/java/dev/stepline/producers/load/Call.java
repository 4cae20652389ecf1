package dev.stepline.producers.load;

/** A request and its reply. One thread has it at a time: the test's, or its connection's. */
final class Call {

  final String id;
  final Prompt prompt;

  /** From 1. */
  final int turn;

  final byte[] body;
  final Reply reply = new Reply();
  long plannedNs;
  long sentNs;

  Call(String id, Prompt prompt, int turn, byte[] body) {
    this.id = id;
    this.prompt = prompt;
    this.turn = turn;
    this.body = body;
  }
}
