import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.net.Socket;
import py4j.Gateway;
import py4j.GatewayConnection;

/**
 * Serves Py4J on standard input and output. Whoever reaches a Py4J gateway can run any code, and the Py4J inside
 * scienceworld.jar is too old to ask for a password, so no port is opened at all.
 *
 * Pipe.class ships beside this file, because a Java runtime may have no compiler. To make it again:
 *
 *     javac --release 8 -cp "$WHETSTONE_SCIENCEWORLD" Pipe.java
 */
public class Pipe extends Socket {
  private final OutputStream replies = System.out;

  @Override
  public InputStream getInputStream() {
    return System.in;
  }

  @Override
  public OutputStream getOutputStream() {
    return replies;
  }

  public static void main(String[] arguments) throws IOException {
    Pipe pipe = new Pipe();
    // The simulator's chatter must not be taken for replies. A closed PrintStream discards what it is given.
    System.setOut(new PrintStream(new ByteArrayOutputStream()));
    System.out.close();
    Gateway gateway = new Gateway(null);
    gateway.startup();
    new GatewayConnection(gateway, pipe).run();
    System.exit(0);
  }
}
