/** A client for the simulator's Py4J gateway, whose protocol is lines of text. No Node library speaks it. */
import { type ChildProcessByStdio, spawn } from 'node:child_process'
import { once } from 'node:events'
import { rmSync } from 'node:fs'
import { mkdtemp } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { delimiter, join, resolve } from 'node:path'
import { createInterface } from 'node:readline'
import type { Readable, Writable } from 'node:stream'
import { WhetstoneError } from '../../contract/errors'
import { installedPath } from '../../formats/installation'
import { TimedOut, withTimeout } from '../../runtime/watchdog'

type Argument = string | number | boolean

const START_TIMEOUT_SECONDS = 60

function encode(value: Argument): string {
  if (typeof value !== 'string') return `${typeof value === 'number' ? 'i' : 'b'}${value}`
  return `s${value.replace(/[\\\r\n]/g, (letter) => JSON.stringify(letter).slice(1, -1))}`
}

const decode = (text: string) => text.replace(/\\(.)/g, (_, letter: string) => ({ n: '\n', r: '\r' })[letter] ?? letter)

/**
 * A connection to one Java process, over its standard input and output, so that no other program can reach it. That
 * process exits when this one does, because its stdin closes.
 */
export class Gateway {
  private readonly lines: AsyncIterator<string, undefined>

  private constructor(
    private readonly java: ChildProcessByStdio<Writable, Readable, null>,
    private readonly timeoutSeconds: number,
  ) {
    this.lines = createInterface(java.stdout)[Symbol.asyncIterator]()
    // A write to a dead process fails, and `send` reports that when no reply comes.
    java.stdin.on('error', () => {})
  }

  static async start(jar: string, timeoutSeconds: number): Promise<Gateway> {
    const classPath = [installedPath('resources', 'agents', 'scienceworld'), resolve(jar)].join(delimiter)
    const options = ['-Xmx512m', '-XX:+UseSerialGC', '-cp', classPath, 'Pipe']
    // The simulator writes a table of its objects into its working folder, so give it a temporary one.
    const cwd = await mkdtemp(join(tmpdir(), 'whetstone-scienceworld-'))
    const java = spawn('java', options, { cwd, stdio: ['pipe', 'pipe', 'inherit'], windowsHide: true })
    java.on('close', () => rmSync(cwd, { recursive: true, force: true }))
    try {
      await once(java, 'spawn')
      const gateway = new Gateway(java, timeoutSeconds)
      await gateway.send(['i', 'java.lang.Object', 'e'], START_TIMEOUT_SECONDS).catch((error: unknown) => {
        throw error instanceof TimedOut ? error : new Error(`${jar} is not the simulator`)
      })
      return gateway
    } catch (error) {
      java.kill('SIGKILL')
      const message = `ScienceWorld could not be started: ${(error as Error).message.replace(/\.$/, '')}.`
      throw new WhetstoneError('missing_component', message, 'Check that `java` runs, and that the jar is whole.')
    }
  }

  /** Returns the new object's handle. */
  construct(name: string): Promise<string> {
    return this.send(['i', name, 'e'])
  }

  /** Returns the result as text, or an object's handle. */
  call(object: string, method: string, ...values: Argument[]): Promise<string> {
    return this.send(['c', object, method, ...values.map(encode), 'e'])
  }

  close(): void {
    this.java.kill('SIGKILL')
  }

  /** Every reply starts with `!`. Any other line is one of Java's own, and undefined means that the process has ended. */
  private async nextReply(): Promise<string | undefined> {
    const { value } = await this.lines.next()
    return value === undefined || value.startsWith('!') ? value : this.nextReply()
  }

  private async send(lines: string[], seconds = this.timeoutSeconds): Promise<string> {
    this.java.stdin.write(`${lines.join('\n')}\n`)
    const value = await withTimeout(seconds, 'ScienceWorld', () => this.nextReply())
    // A successful response is `!y`, then one letter for the type, then the value.
    if (value?.startsWith('!y')) return decode(value.slice(3))
    throw new WhetstoneError(
      'environment_failed',
      `ScienceWorld failed at ${lines[2] ?? 'its start'}.`,
      "See the run's log.",
    )
  }
}
