/** A client for the simulator's Py4J gateway, whose protocol is lines of text. No Node library speaks it. */
import { type ChildProcess, spawn } from 'node:child_process'
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { mkdtemp } from 'node:fs/promises'
import { connect, type Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { createInterface } from 'node:readline'
import { WhetstoneError } from '../../contract/errors'
import { withTimeout } from '../../runtime/watchdog'

type Argument = string | number | boolean

const START_TIMEOUT_SECONDS = 60

function encode(value: Argument): string {
  if (typeof value !== 'string') return `${typeof value === 'number' ? 'i' : 'b'}${value}`
  return `s${value.replace(/[\\\r\n]/g, (letter) => JSON.stringify(letter).slice(1, -1))}`
}

const decode = (text: string) => text.replace(/\\(.)/g, (_, letter: string) => ({ n: '\n', r: '\r' })[letter] ?? letter)

/** A connection to one Java process. That process exits when this one does, because its stdin closes. */
export class Gateway {
  private constructor(
    private readonly java: ChildProcess,
    private readonly socket: Socket,
    private readonly lines: AsyncIterator<string, undefined>,
    private readonly timeoutSeconds: number,
  ) {}

  static async start(jar: string, timeoutSeconds: number): Promise<Gateway> {
    const options = [
      '-Xmx512m',
      '-XX:+UseSerialGC',
      '-cp',
      resolve(jar),
      'py4j.GatewayServer',
      '--die-on-broken-pipe',
      '0',
    ]
    // The simulator writes a table of its objects into its working folder, so give it a temporary one.
    const cwd = await mkdtemp(join(tmpdir(), 'whetstone-scienceworld-'))
    const java = spawn('java', options, { cwd, stdio: ['pipe', 'pipe', 'inherit'], windowsHide: true })
    java.on('close', () => rmSync(cwd, { recursive: true, force: true }))
    try {
      return await withTimeout(START_TIMEOUT_SECONDS, 'Java', async () => {
        await once(java, 'spawn')
        const printed: string[] = []
        for await (const line of createInterface(java.stdout)) if (printed.push(line)) break
        java.stdout.resume()
        const port = Number(printed[0])
        if (!port) throw new Error(`${jar} is not the simulator`)
        const socket = connect(port, '127.0.0.1').setNoDelay()
        await once(socket, 'connect')
        return new Gateway(java, socket, createInterface(socket)[Symbol.asyncIterator](), timeoutSeconds)
      })
    } catch (error) {
      java.kill('SIGKILL')
      const message = `ScienceWorld could not be started: ${(error as Error).message.replace(/\.$/, '')}.`
      throw new WhetstoneError('missing_component', message, 'Check that `java` runs, and that the jar is whole.')
    }
  }

  /** Returns the new object's handle. */
  construct(name: string): Promise<string> {
    return this.send('i', name, 'e')
  }

  /** Returns the result as text, or an object's handle. */
  call(object: string, method: string, ...values: Argument[]): Promise<string> {
    return this.send('c', object, method, ...values.map(encode), 'e')
  }

  close(): void {
    this.socket.destroy()
    this.java.kill('SIGKILL')
  }

  private async send(...lines: string[]): Promise<string> {
    this.socket.write(`${lines.join('\n')}\n`)
    const { value } = await withTimeout(this.timeoutSeconds, 'ScienceWorld', () => this.lines.next())
    // A successful response is `!y`, then one letter for the type, then the value.
    if (value?.startsWith('!y')) return decode(value.slice(3))
    throw new WhetstoneError(
      'environment_failed',
      `ScienceWorld failed at ${lines[2] ?? 'its start'}.`,
      "See the run's log.",
    )
  }
}
