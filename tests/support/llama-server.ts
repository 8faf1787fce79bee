import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { expect } from 'vitest'
import type { ChatRow } from '../../src-main/contract/dataset'
import { eventually, type Line } from './cli'
import { freePort } from './ollama'

/** Starts a private llama-server. Apart from `flags`, it is told only its address, its threads and its context size. */
export async function startLlamaServer(programs: string, ...flags: string[]) {
  const port = String(await freePort())
  const settings = ['--host', '127.0.0.1', '--port', port, '--threads', '1', '--ctx-size', '2048']
  const server = spawn(join(programs, 'llama-server'), [...flags, ...settings], { stdio: 'ignore' })
  const exited = once(server, 'exit')
  await eventually(async () => expect((await fetch(`http://127.0.0.1:${port}/health`)).ok).toBe(true))
  async function post(path: string, body: object): Promise<Line> {
    const response = await fetch(`http://127.0.0.1:${port}${path}`, { method: 'POST', body: JSON.stringify(body) })
    const reply = (await response.json()) as Line
    expect(reply.error).toBeUndefined()
    return reply
  }
  /** OpenAI's interface has a call's arguments as JSON text. */
  const inOpenAiForm = (chat: ChatRow) =>
    JSON.parse(JSON.stringify(chat, (key, value) => (key === 'arguments' ? JSON.stringify(value) : value))) as object
  return {
    async promptTokens(chat: ChatRow): Promise<number[]> {
      const { prompt } = await post('/apply-template', inOpenAiForm(chat))
      return (await post('/tokenize', { content: prompt, add_special: true })).tokens
    },
    chat: (chat: ChatRow) => post('/v1/chat/completions', { ...inOpenAiForm(chat), temperature: 0, max_tokens: 100 }),
    async [Symbol.asyncDispose]() {
      server.kill()
      await exited
    },
  }
}
