/** Runs the programs of a benchmark, each of which prints its result as a last line of JSON. */
import { execFileSync } from 'node:child_process'
import { resolve } from 'node:path'

export const CLI = resolve(import.meta.dirname, '../../out/main/cli.js')

export function lastLine(program, args, env = {}) {
  const stdio = ['ignore', 'pipe', 'inherit']
  const options = { encoding: 'utf8', env: { ...process.env, ...env }, stdio, maxBuffer: Infinity }
  return JSON.parse(execFileSync(program, args, options).trimEnd().split('\n').at(-1))
}

/** Returns a function that runs a command of Whetstone in `home`. */
export const commandIn =
  (home) =>
  (...args) =>
    lastLine(process.execPath, [CLI, ...args, '--json'], { WHETSTONE_HOME: home })
