package dev.stepline.producers.load;

import static java.util.Objects.requireNonNull;

import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.Text;
import dev.stepline.schemas.avro.FailureCause;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http.DefaultFullHttpRequest;
import io.netty.handler.codec.http.FullHttpRequest;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.LastHttpContent;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** One HTTP/1.1 connection, which carries one call at a time. It runs on its channel's thread. */
@SuppressWarnings("FutureReturnValueIgnored") // A failed write or close ends the channel.
final class Connection extends SimpleChannelInboundHandler<HttpObject> {

  /** How long after [DONE] the body may take to end before the connection is given up. */
  private static final long LINGER_MS = 50;

  private static final int FIRST_FINAL_STATUS = 200;

  private final LoadTarget target;
  private final Duration timeout;
  private final LongSupplier clockNs;
  private final Consumer<Ended> ended;
  private final Channel channel;
  private byte[] scratch = new byte[1024];
  private @Nullable Call call;
  private @Nullable Future<?> timer;
  private boolean keepAlive;
  private boolean lingering;

  /** How a call left its connection. */
  enum Outcome {
    REUSABLE,
    CLOSED,
    /** Closed with no reply. The call's own end is still to be decided. */
    UNANSWERED,
    /** Closed before the request was written. The same holds. */
    UNSENT
  }

  record Ended(Connection connection, Call call, Outcome outcome, String why, long timeNs) {}

  Connection(
      Channel channel,
      LoadTarget target,
      Duration timeout,
      LongSupplier clockNs,
      Consumer<Ended> ended) {
    this.channel = channel;
    this.target = target;
    this.timeout = timeout;
    this.clockNs = clockNs;
    this.ended = ended;
  }

  Channel channel() {
    return channel;
  }

  /** Takes the call, perhaps before the connection is ready for it. */
  void begin(Call next) {
    call = next;
    keepAlive = false;
    lingering = false;
    String why = "no end after " + Text.duration(timeout.toNanos());
    endAfter(timeout.toMillis(), () -> abandon(FailureCause.TIMEOUT, why));
  }

  /**
   * @param failure why the connection could not be made; null if it was
   */
  void write(@Nullable Throwable failure) {
    if (call == null) {
      return;
    } else if (failure != null || !channel.isActive()) {
      finish(
          Outcome.UNSENT,
          failure == null
              ? "the server closed the connection"
              : BadInputException.describe(failure));
      return;
    }
    FullHttpRequest request =
        new DefaultFullHttpRequest(
            HttpVersion.HTTP_1_1,
            HttpMethod.POST,
            target.url().pathAndQuery(),
            Unpooled.wrappedBuffer(call.body));
    request
        .headers()
        .set("Host", target.url().authority())
        .set("User-Agent", "stepline")
        .set("Accept", "text/event-stream")
        .set("Accept-Encoding", "identity")
        .set("Content-Type", "application/json")
        .setInt("Content-Length", call.body.length)
        .set("X-Request-Id", call.id);
    if (target.key().secret() != null) {
      request.headers().set("Authorization", "Bearer " + target.key().secret());
    }
    call.sentNs = clockNs.getAsLong();
    channel.writeAndFlush(request);
  }

  void abandon(FailureCause cause, String why) {
    if (call != null) {
      call.reply.onBreak(cause, why, clockNs.getAsLong());
      finish(Outcome.CLOSED, why);
    }
  }

  @Override
  protected void channelRead0(ChannelHandlerContext context, HttpObject part) {
    if (call == null) {
      channel.close();
      return;
    }
    Reply reply = call.reply;
    if (part.decoderResult().isFailure()) {
      abandon(
          reply.status() == 0 ? FailureCause.BAD_REPLY : FailureCause.CUT,
          "the reply is not whole HTTP");
    } else if (part instanceof HttpResponse head && head.status().code() >= FIRST_FINAL_STATUS) {
      reply.onStatus(head.status().code());
      keepAlive = HttpUtil.isKeepAlive(head);
    } else if (part instanceof HttpContent content && reply.status() != 0) {
      read(content, reply);
    }
  }

  private void read(HttpContent content, Reply reply) {
    long nowNs = clockNs.getAsLong();
    ByteBuf bytes = content.content();
    int length = bytes.readableBytes();
    if (length > 0) {
      scratch = length > scratch.length ? new byte[length] : scratch;
      bytes.getBytes(bytes.readerIndex(), scratch, 0, length);
      reply.onBytes(scratch, length, nowNs);
    }
    if (content instanceof LastHttpContent) {
      reply.onEnd(nowNs);
      finish(keepAlive && channel.isActive() ? Outcome.REUSABLE : Outcome.CLOSED, "");
    } else if (reply.isOver() && !lingering) {
      lingering = true;
      endAfter(LINGER_MS, () -> finish(Outcome.CLOSED, ""));
    }
  }

  @Override
  public void channelInactive(ChannelHandlerContext context) {
    onBroken("the server closed the connection");
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
    onBroken(BadInputException.describe(cause));
    channel.close();
  }

  private void onBroken(String why) {
    if (call != null && call.reply.status() == 0) {
      finish(Outcome.UNANSWERED, why);
    } else {
      abandon(FailureCause.CONNECTION, why);
    }
  }

  private void endAfter(long delayMs, Runnable ending) {
    stopTimer();
    timer = channel.eventLoop().schedule(ending, delayMs, TimeUnit.MILLISECONDS);
  }

  private void stopTimer() {
    if (timer != null) {
      timer.cancel(false);
    }
  }

  private void finish(Outcome outcome, String why) {
    Call done = requireNonNull(call);
    call = null;
    stopTimer();
    if (outcome != Outcome.REUSABLE) {
      channel.close();
    }
    ended.accept(new Ended(this, done, outcome, why, clockNs.getAsLong()));
  }
}
