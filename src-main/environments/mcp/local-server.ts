/** An MCP server that runs as a child process, and what it leaves behind to explain a failure. */
import type { ChildProcess } from 'node:child_process'
import { statSync } from 'node:fs'
import { createInterface } from 'node:readline'
import { stripVTControlCharacters } from 'node:util'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { isSecretName, type McpServer } from '../../contract/mcp'

type Launch = Extract<McpServer, { command: string }>

const KEPT = { characters: 16_000, lines: 6, lineLength: 300 }
/** A shorter value, such as "1" or "true", is no secret, and hiding it would garble the text. */
const SHORTEST_SECRET = 6

/** The line under a quotation of source code, with which Node and Python point at a fault. */
const POINTER = /^\s*[~^]+\s*$/
const STACK_LINE = /^\s+at .*(:\d+|\))( \{)?$|^Node\.js v\d|^\s*[{}]?\s*$/

/** Returns the last lines of a program's output, without stack frames and quoted source code. */
export function lastLines(output: string): string[] {
  return stripVTControlCharacters(output)
    .split(/\r?\n/)
    .filter(
      (line, index, lines) => !STACK_LINE.test(line) && !POINTER.test(line) && !POINTER.test(lines[index + 1] ?? ''),
    )
    .slice(-KEPT.lines)
    .map((line) => line.trim().slice(0, KEPT.lineLength))
}

export class LocalServer extends StdioClientTransport {
  /** How the process ended, such as "exited with code 3". Undefined while it runs. */
  ending: string | undefined
  private output = ''

  constructor(private readonly launch: Launch) {
    super({ ...launch, stderr: 'pipe' })
    this.stderr!.on('data', (text: Buffer) => this.keep(text.toString()))
  }

  override async start(): Promise<void> {
    const { command, cwd } = this.launch
    // The system reports a missing folder as a missing command, so the folder is checked first.
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`its folder ${cwd} does not exist`)
    await super.start().catch((error: NodeJS.ErrnoException) => {
      if (error.code === 'ENOENT') throw new Error(`the command "${command}" was not found`)
      throw error.code === 'EACCES' ? new Error(`the system does not let "${command}" be run`) : error
    })
    // The SDK has no public way to learn the exit code, or to read what is printed beside the protocol's messages.
    const child = this['_process'] as ChildProcess
    child.on('exit', (code, signal) => (this.ending = signal ? `was ended by ${signal}` : `exited with code ${code}`))
    createInterface(child.stdout!).on('line', (line) => line.startsWith('{') || this.keep(`${line}\n`))
  }

  /** The end of a failure's message, which quotes the server's last lines with its secrets hidden. It may be empty. */
  get lastWords(): string {
    const lines = lastLines(
      Object.entries(this.launch.env)
        .filter(([name, value]) => isSecretName(name) && value.length >= SHORTEST_SECRET)
        .reduce((text, [, secret]) => text.replaceAll(secret, '…'), this.output),
    )
    return lines.length > 0 ? ` It printed:\n${lines.join('\n')}` : ''
  }

  private keep(text: string): void {
    this.output = (this.output + text).slice(-KEPT.characters)
  }
}
