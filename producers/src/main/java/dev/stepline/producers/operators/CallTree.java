package dev.stepline.producers.operators;

import dev.stepline.producers.input.Limits;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Nests one thread's events after another's, each thread's in time order and outermost first, and
 * sums them by torch.profiler's rules. An event is inside the innermost one that holds all of it.
 * An only child with its parent's name is the same call. Python frames give stacks and are no rows.
 */
final class CallTree {
  private static final int STACK_FRAMES = 8;
  private static final int MOST_DEPTH = 100_000;

  /** Takes each call once its figures are whole. */
  interface Taker {
    void take(OperatorTable.Key call, long[] figures);
  }

  private record Frame(long endNs, List<String> stack) {}

  private static final class Call {
    private final OperatorTable.Key key;
    private final long endNs;
    private final long[] figures;

    /** Whose own the GPU work launched here is. */
    private Call owner = this;

    private long children;

    /** A first child of the same name, held until it is known whether it is the only one. */
    private @Nullable Call twin;

    Call(OperatorTable.Key key, long endNs, long[] figures) {
      this.key = key;
      this.endNs = endNs;
      this.figures = figures;
    }
  }

  private final Deque<Call> calls = new ArrayDeque<>();
  private final Deque<Frame> frames = new ArrayDeque<>();
  private final long[] blank;
  private final Taker taker;

  /** The blank has a zero for each figure that the trace records. */
  CallTree(long[] blank, Taker taker) {
    this.blank = blank;
    this.taker = taker;
  }

  void addFrame(String name, long startNs, long endNs) {
    List<String> outer = stackAt(startNs);
    List<String> stack = new ArrayList<>(STACK_FRAMES);
    stack.add(name);
    stack.addAll(outer.subList(0, Math.min(outer.size(), STACK_FRAMES - 1)));
    push(frames, new Frame(endNs, stack));
  }

  void addOperator(String name, @Nullable String inputDims, long startNs, long endNs) {
    push(calls, begin(name, inputDims, startNs, endNs));
  }

  /** A CUDA call's GPU work belongs to the operator or range round it, if there is one. */
  void addLaunch(String name, long startNs, long endNs, long gpuNs) {
    Call call = begin(name, null, startNs, endNs);
    call.owner = calls.isEmpty() ? call : calls.element().owner;
    Figures.addOwn(call.owner.figures, Figures.SELF_GPU_NS, gpuNs);
    push(calls, call);
  }

  void addMemory(int selfFigure, long timeNs, long bytes) {
    endOutside(timeNs, timeNs);
    long[] figures = calls.isEmpty() ? blank.clone() : calls.element().figures;
    Figures.addOwn(figures, selfFigure, bytes);
    if (calls.isEmpty()) {
      taker.take(new OperatorTable.Key("[memory]", null, List.of()), figures);
    }
  }

  void endThread() {
    endOutside(Long.MAX_VALUE, Long.MAX_VALUE);
    frames.clear();
  }

  private Call begin(String name, @Nullable String inputDims, long startNs, long endNs) {
    endOutside(startNs, endNs);
    long[] figures = blank.clone();
    Figures.addOwn(figures, Figures.SELF_CPU_NS, endNs - startNs);
    return new Call(new OperatorTable.Key(name, inputDims, stackAt(startNs)), endNs, figures);
  }

  private List<String> stackAt(long timeNs) {
    while (!frames.isEmpty() && frames.element().endNs() <= timeNs) {
      frames.pop();
    }
    return frames.isEmpty() ? List.of() : frames.element().stack();
  }

  /** Ends the calls that do not hold this range. */
  private void endOutside(long startNs, long endNs) {
    while (!calls.isEmpty()
        && (startNs >= calls.element().endNs || endNs > calls.element().endNs)) {
      end(calls.pop(), calls.peek());
    }
  }

  private void end(Call call, @Nullable Call caller) {
    Call twin = call.twin;
    if (twin != null && call.children == 1) {
      Figures.addSelves(call.figures, twin.figures);
    } else if (twin != null) {
      taker.take(twin.key, twin.figures);
    }
    call.twin = null;
    if (caller != null) {
      Figures.addInner(caller.figures, call.figures);
      if (++caller.children == 1 && caller.key.name().equals(call.key.name())) {
        caller.twin = call;
        return;
      }
    }
    taker.take(call.key, call.figures);
  }

  private static <T> void push(Deque<T> open, T inner) {
    if (open.size() == MOST_DEPTH) {
      throw Limits.exceeded("its host events are nested", MOST_DEPTH, "deep");
    }
    open.push(inner);
  }
}
