package dev.stepline.producers.load;

import static java.util.Objects.requireNonNull;

import com.sun.management.UnixOperatingSystemMXBean;
import dev.stepline.schemas.BadInputException;
import dev.stepline.schemas.UnixClock;
import dev.stepline.schemas.avro.FailureCause;
import io.netty.channel.Channel;
import io.netty.channel.ChannelException;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.nio.NioIoHandler;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.handler.codec.http.HttpClientCodec;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.SslHandler;
import io.netty.util.concurrent.DefaultThreadFactory;
import io.netty.util.concurrent.Future;
import io.netty.util.concurrent.Promise;
import io.netty.util.concurrent.PromiseNotifier;
import java.lang.management.ManagementFactory;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** Connections to one address, kept between calls, and the threads that read them. */
@SuppressWarnings("FutureReturnValueIgnored") // Nothing waits for a close.
final class ConnectionPool implements Transport, AutoCloseable {

  private static final Duration MOST_CONNECTING = Duration.ofSeconds(10);
  private static final int MOST_THREADS = 4;
  private static final int SPARE_FILES = 128;

  /** More would overflow a small server's queue of new connections. */
  private static final int OPENED_TOGETHER = 16;

  private static final long SECOND_NS = 1_000_000_000L;

  private final LoadTarget target;
  private final Duration timeout;
  private final long clockOffsetNs = clockOffsetNs();
  private final @Nullable SslContext tls;
  private final EventLoopGroup threads;
  private final BlockingQueue<Optional<Connection.Ended>> ended = new LinkedBlockingQueue<>();
  private final Deque<Kept> idle = new ArrayDeque<>();

  /** Each connection with a call, and where it came from if it was not made for that call. */
  private final Map<Connection, Optional<Kept>> busy = new HashMap<>();

  private InetAddress address = InetAddress.getLoopbackAddress();
  private volatile boolean stopped;
  private boolean wasInterrupted;
  private boolean reuseHasWorked;

  private record Kept(Connection connection, long sinceNs, boolean hasServed) {}

  private record Opening(Connection connection, Future<?> ready) {}

  ConnectionPool(LoadTarget target, Duration timeout) {
    this.target = target;
    this.timeout = timeout;
    try {
      tls =
          target.url().isSecure()
              ? SslContextBuilder.forClient().endpointIdentificationAlgorithm("HTTPS").build()
              : null;
    } catch (SSLException e) {
      throw BadInputException.of(target.url(), e);
    }
    int count = Math.max(1, Math.min(MOST_THREADS, Runtime.getRuntime().availableProcessors() / 2));
    threads =
        new MultiThreadIoEventLoopGroup(
            count, new DefaultThreadFactory("stepline-load", true), NioIoHandler.newFactory());
  }

  /** How many connections this process may open, with files to spare for its other work. */
  static int mostConnections() {
    return ManagementFactory.getOperatingSystemMXBean() instanceof UnixOperatingSystemMXBean unix
            && unix.getMaxFileDescriptorCount() > 0
        ? (int)
            Math.max(
                1,
                Math.min(
                    Integer.MAX_VALUE,
                    unix.getMaxFileDescriptorCount()
                        - unix.getOpenFileDescriptorCount()
                        - SPARE_FILES))
        : Integer.MAX_VALUE;
  }

  private static long clockOffsetNs() {
    // The first reading loads classes.
    UnixClock.nowNs();
    return UnixClock.nowNs() - System.nanoTime();
  }

  /**
   * Settles on the first of the host's addresses that answers, so no request waits for a look-up.
   */
  void connect() {
    Throwable failure = null;
    try {
      for (InetAddress candidate : InetAddress.getAllByName(target.url().host())) {
        address = candidate;
        Throwable own = keepWhenReady(open());
        if (own == null) {
          return;
        }
        failure = failure == null ? own : failure;
      }
    } catch (UnknownHostException e) {
      failure = e;
    }
    throw BadInputException.of("cannot connect to " + target.url(), requireNonNull(failure));
  }

  boolean isPlainToAnotherHost() {
    return tls == null && !address.isLoopbackAddress();
  }

  /** Has this many connections ready, if the server allows, so that no request pays for one. */
  void keepOpen(int count) {
    idle.removeIf(kept -> !kept.connection().channel().isActive());
    while (idle.size() > count) {
      idle.removeLast().connection().channel().close();
    }
    for (boolean failed = false; idle.size() < count && !failed && !stopped; ) {
      List<Opening> batch =
          Stream.generate(this::open)
              .limit(Math.min(OPENED_TOGETHER, count - idle.size()))
              .toList();
      for (Opening opening : batch) {
        failed |= keepWhenReady(opening) != null;
      }
    }
  }

  private @Nullable Throwable keepWhenReady(Opening opening) {
    Throwable failure = opening.ready().awaitUninterruptibly().cause();
    if (failure == null) {
      idle.addLast(new Kept(opening.connection(), nowNs(), false));
    }
    return failure;
  }

  private Opening open() {
    Channel channel = new NioSocketChannel();
    channel
        .config()
        .setOption(
            ChannelOption.CONNECT_TIMEOUT_MILLIS,
            (int) Math.min(MOST_CONNECTING.toMillis(), timeout.toMillis()));
    Connection connection =
        new Connection(channel, target, timeout, this::nowNs, end -> ended.add(Optional.of(end)));
    SslHandler secure =
        tls == null
            ? null
            : tls.newHandler(channel.alloc(), target.url().host(), target.url().port());
    if (secure != null) {
      channel.pipeline().addLast(secure);
    }
    channel.pipeline().addLast(new HttpClientCodec(), connection);
    threads.register(channel);
    Promise<Object> ready = channel.eventLoop().newPromise();
    channel
        .connect(new InetSocketAddress(address, target.url().port()))
        .addListener(
            connected -> {
              if (!connected.isSuccess()) {
                ready.setFailure(connected.cause());
              } else if (secure == null) {
                ready.setSuccess(channel);
              } else {
                PromiseNotifier.cascade(secure.handshakeFuture(), ready);
              }
            });
    return new Opening(connection, ready);
  }

  LagProbe startProbe() {
    return new LagProbe(threads);
  }

  @Override
  public long nowNs() {
    return System.nanoTime() + clockOffsetNs;
  }

  @Override
  public void send(Call call) {
    Kept kept = idle.pollFirst();
    if (kept == null) {
      sendOnNew(call);
      return;
    }
    Connection connection = kept.connection();
    busy.put(connection, Optional.of(kept));
    connection
        .channel()
        .eventLoop()
        .execute(
            () -> {
              connection.begin(call);
              connection.write(null);
            });
  }

  private void sendOnNew(Call call) {
    Opening opening;
    try {
      opening = open();
    } catch (ChannelException e) {
      throw BadInputException.of("cannot open another connection (see ulimit -n)", e);
    }
    Connection connection = opening.connection();
    busy.put(connection, Optional.empty());
    connection
        .channel()
        .eventLoop()
        .execute(
            () -> {
              connection.begin(call);
              opening.ready().addListener(ready -> connection.write(ready.cause()));
            });
  }

  @Override
  public @Nullable Call awaitEnded(long deadlineNs) {
    try {
      while (true) {
        Optional<Connection.Ended> next = ended.poll(deadlineNs - nowNs(), TimeUnit.NANOSECONDS);
        if (next == null || next.isEmpty()) {
          return null;
        } else if (release(next.get())) {
          return next.get().call();
        }
      }
    } catch (InterruptedException e) {
      wasInterrupted = true;
      stopped = true;
      return null;
    }
  }

  /** Returns false if the call has been sent again. */
  private boolean release(Connection.Ended end) {
    Kept kept = requireNonNull(busy.remove(end.connection())).orElse(null);
    if (end.outcome() == Connection.Outcome.REUSABLE) {
      idle.addFirst(new Kept(end.connection(), end.timeNs(), true));
    }
    if (end.call().reply.isOver()) {
      reuseHasWorked |= kept != null && kept.hasServed() && end.call().reply.status() != 0;
    } else if (kept == null || !wasStale(kept, end)) {
      end.call().reply.onBreak(FailureCause.CONNECTION, end.why(), end.timeNs());
    } else if (stopped) {
      end.call().reply.onBreak(FailureCause.CANCELLED, "", end.timeNs());
    } else {
      sendOnNew(end.call());
      return false;
    }
    return true;
  }

  /**
   * A server may close a kept connection just as a request leaves: after a while idle, or after
   * every reply without saying so. Any other close with no reply is a failure.
   */
  private boolean wasStale(Kept kept, Connection.Ended end) {
    long sentNs = end.call().sentNs;
    boolean mayHaveExpired =
        sentNs - kept.sinceNs() > SECOND_NS || (kept.hasServed() && !reuseHasWorked);
    return end.outcome() == Connection.Outcome.UNSENT
        || (mayHaveExpired && end.timeNs() - sentNs < SECOND_NS);
  }

  /** From any thread. */
  void stop() {
    stopped = true;
    ended.add(Optional.empty());
  }

  @Override
  public boolean isStopped() {
    return stopped;
  }

  /** Whether an interrupt stopped the test. The thread's flag is then clear. */
  boolean wasInterrupted() {
    return wasInterrupted;
  }

  @Override
  public void cancelAll() {
    for (Connection connection : busy.keySet()) {
      connection
          .channel()
          .eventLoop()
          .execute(() -> connection.abandon(FailureCause.CANCELLED, "the test was stopped"));
    }
  }

  @Override
  public void closeIdle() {
    keepOpen(0);
  }

  @Override
  public void close() {
    threads.shutdownGracefully(0, 1, TimeUnit.SECONDS);
  }
}
