import { type ChildProcess, spawn } from 'node:child_process'
import { expect, vi } from 'vitest'
import { installedPath } from '../../src-main/formats/installation'

// eslint-disable-next-line @typescript-eslint/no-explicit-any -- parsed JSON output has no static type
export type Line = Record<string, any>

export interface Finished {
  status: number | null
  stdout: string
  stderr: string
  /** Under `--json`: every line of standard output, and the last. */
  lines: Line[]
  last: Line
}

export interface Running extends Disposable {
  child: ChildProcess
  finished: Promise<Finished>
  /** The first JSON line, printed already or still to come, that `matches`. */
  line(matches: (line: Line) => unknown): Promise<Line>
}

interface Options {
  env?: NodeJS.ProcessEnv
  cwd?: string
  input?: string
  /** Starts the command in its own process group, so that one signal can reach its workers too, as Ctrl-C does. */
  ownGroup?: boolean
}

/** Starts the built command line on a home folder. Disposing of it kills it. */
export function startCli(home: string, args: string[], { env, cwd, input, ownGroup }: Options = {}): Running {
  const child = spawn(process.execPath, [installedPath('out', 'main', 'cli.js'), ...args], {
    cwd,
    detached: ownGroup,
    env: { ...process.env, WHETSTONE_HOME: home, ...env },
  })
  child.stdin.end(input)
  let stdout = ''
  let stderr = ''
  child.stdout.setEncoding('utf8').on('data', (text) => (stdout += text))
  child.stderr.setEncoding('utf8').on('data', (text) => (stderr += text))
  const lines = (): Line[] =>
    (args.includes('--json') ? stdout.split('\n').slice(0, -1) : []).map((line) => JSON.parse(line))

  const closed = new Promise<number | null>((resolve) => child.on('close', resolve))
  return {
    child,
    finished: closed.then((status) => ({ status, stdout, stderr, lines: lines(), last: lines().at(-1) ?? {} })),
    line: (matches) => eventually(() => lines().find(matches) ?? expect.fail(`No such line in:\n${stdout}${stderr}`)),
    [Symbol.dispose]: () => void child.kill('SIGKILL'),
  }
}

/** Runs a command to its end. If it fails, each flag that its hint suggests must be one that it has. */
export async function runCli(home: string, args: string[], options?: Options): Promise<Finished> {
  const finished = await startCli(home, args, options).finished
  const hint: string = finished.last.error?.hint ?? ''
  if (hint.includes('--')) expect((await import('./commands')).falseAdvice(hint, args), hint).toEqual([])
  return finished
}

/** Runs a command that must succeed, under `--json`, and returns its result. */
export async function resultOf(home: string, ...args: string[]): Promise<Line> {
  const { status, stdout, stderr, last } = await runCli(home, [...args, '--json'])
  expect(status, stdout.slice(-2000) + stderr).toBe(0)
  return last
}

/** A recipe as `--set` arguments. */
export function settings(recipe: Record<string, unknown>): string[] {
  return Object.entries(recipe).flatMap(([key, value]) => ['--set', `${key}=${JSON.stringify(value)}`])
}

/** Retries `check` until it stops throwing. The timeout is generous, because it only has to end a hung test. */
export function eventually<Value>(check: () => Value | Promise<Value>, interval = 25): Promise<Value> {
  return vi.waitFor(check, { timeout: 90_000, interval })
}
