/** llama.cpp's own programs, from the folder `programs`. */
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'

export async function llamaCpp(programs: string, name: string, ...args: string[]): Promise<string> {
  const running = promisify(execFile)(join(programs, name), args, { maxBuffer: 2 ** 26 })
  running.child.stdin?.end()
  return (await running).stdout
}

/** llama.cpp's greedy answer, with the chat template that is in the file. */
export async function answerOfLlamaCpp(programs: string, model: string, question: string, ...more: string[]) {
  const flags = '--jinja -cnv --single-turn --no-display-prompt --temp 0 -n 48 -c 512 -t 1'.split(' ')
  return (await llamaCpp(programs, 'llama-completion', '-m', model, '-p', question, ...flags, ...more)).trim()
}
