import { once } from 'node:events'
import { mkdirSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join, resolve } from 'node:path'
import { text } from 'node:stream/consumers'
import { onTestFinished } from 'vitest'
import type { App } from '../../src-main/api/app'
import type { Episode } from '../../src-main/contract/agent'
import { parseRecipe } from '../../src-main/contract/recipe-rules'
import { EnvironmentProcess } from '../../src-main/rl/host/environment-process'
import type { TestApp } from './app'

export const TEST_SERVER = resolve(import.meta.dirname, '../fixtures/agents/server.js')
export const LETTERS = resolve(import.meta.dirname, '../fixtures/agents/letters.js')
export const LETTERS_IN_TYPESCRIPT = resolve(import.meta.dirname, '../fixtures/agents/letters-typed.ts')

let files = 0

export function writeLines(folder: string, rows: object[]): string {
  const path = join(folder, `rows-${++files}.jsonl`)
  writeFileSync(path, rows.map((row) => `${JSON.stringify(row)}\n`).join(''))
  return path
}

export const ask = (content: string, columns = {}) => ({ prompt: [{ role: 'user' as const, content }], ...columns })

export const someTasks = (folder: string, columns: (index: number) => object = () => ({})) =>
  writeLines(
    folder,
    Array.from({ length: 10 }, (_, index) => ask(`Say ${index}`, columns(index))),
  )

/**
 * Overrides of the tiny recipe for GRPO: four steps, each of two groups of four episodes, with two of ten tasks held
 * out.
 */
export const lettersRecipe = (folder: string) => ({
  ...{ method: 'grpo', environment: LETTERS, data: someTasks(folder), mode: 'sync' },
  ...{ batch_size: 8, group_size: 4, max_new_tokens: 6, min_reward_gap: 0.01, learning_rate: 0.01 },
})

/** The same for PPO, with one episode of each task, for as many passes as `max_steps` needs. */
export const ppoRecipe = (folder: string) => ({
  ...lettersRecipe(folder),
  ...{ method: 'ppo', group_size: 1, min_reward_gap: null, epochs: null },
})

export function writeConfig(folder: string, mcpServers: object): string {
  const path = join(folder, `mcp-${++files}.json`)
  writeFileSync(path, JSON.stringify({ mcpServers }))
  return path
}

export async function agree(app: App, asked: { path: string; judge?: string; author?: string }): Promise<void> {
  await app.call('mcp.review', { ...asked, approve: (await app.call('mcp.review', asked)).servers })
}

export async function approvedConfig(app: TestApp, mcpServers: object): Promise<string> {
  const path = writeConfig(app.folder, mcpServers)
  await agree(app, { path })
  return path
}

/** An OpenAI-compatible server, whose reply to each request is `answer`'s, or a status. */
export async function modelServer(answer: (request) => object | number): Promise<string> {
  const server = createServer(async (request, response) => {
    const given = request.url === '/v1/chat/completions' ? answer(JSON.parse(await text(request))) : 404
    if (typeof given === 'number') response.writeHead(given).end()
    else
      response.end(JSON.stringify({ choices: [{ message: { content: `<think>{</think>${JSON.stringify(given)}` } }] }))
  }).listen(0, '127.0.0.1')
  onTestFinished(() => void server.close())
  await once(server, 'listening')
  return `http://127.0.0.1:${(server.address() as { port: number }).port}/v1`
}

/** Returns the test MCP server's configuration, and the control folder whose files make it misbehave. */
export function counterServer(folder: string, env = {}) {
  const control = join(folder, `control-${++files}`)
  mkdirSync(control)
  return { control, server: { command: process.execPath, args: [TEST_SERVER], env: { CONTROL: control, ...env } } }
}

export function openEnvironment(app: App, fields: object): Promise<EnvironmentProcess> {
  const recipe = parseRecipe({ method: 'grpo', model: 'model', data: 'data', ...fields })
  return EnvironmentProcess.open(app.context, recipe, new AbortController().signal)
}

/** Takes actions in a new episode. An object is a tool call, unless it has an `action_type`. */
export async function play(environment: EnvironmentProcess, task, ...actions: (string | object)[]) {
  const session = await environment.reset(task)
  try {
    const outcomes = []
    for (const action of actions) {
      const isText = typeof action === 'string'
      outcomes.push(
        await session.step(isText ? action : JSON.stringify(action), {
          ended: true,
          isCall: !isText && 'name' in action,
        }),
      )
    }
    const reward = outcomes.reduce((sum, outcome) => sum + outcome.reward, 0)
    return { opening: session.opening, outcomes, reward, seen: outcomes.map(({ observation }) => observation) }
  } finally {
    await session.close()
  }
}

export async function episodesOf(app: App, run: string, held_out = false): Promise<Episode[]> {
  const episodes: Episode[] = []
  await app.call('episodes.list', { run, held_out }, { onUpdate: (episode) => episodes.push(episode) })
  return episodes
}
