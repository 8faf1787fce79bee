import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer, type AddressInfo } from 'node:net'
import { join } from 'node:path'
import { expect, vi } from 'vitest'
import { temporaryFolder } from './app'
import { eventually, type Line } from './cli'

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1')
  await once(probe, 'listening')
  const { port } = probe.address() as AddressInfo
  await once(probe.close(), 'close')
  return port
}

/** Starts a private Ollama server with an empty model store. Exports go to it until it is disposed of. */
export async function startOllama(programs: string) {
  const host = `127.0.0.1:${await freePort()}`
  const folder = temporaryFolder()
  const settings = { OLLAMA_HOST: host, OLLAMA_MODELS: folder.path, WHETSTONE_OLLAMA: join(programs, 'ollama') }
  for (const [name, value] of Object.entries(settings)) vi.stubEnv(name, value)
  const env = { ...process.env, HOME: folder.path, OLLAMA_NO_CLOUD: '1' }
  const server = spawn(settings.WHETSTONE_OLLAMA, ['serve'], { env, stdio: 'ignore' })
  await eventually(() => fetch(`http://${host}/api/tags`))
  const ask = (route: string) => async (model: string, request: object) => {
    const options = { temperature: 0, num_predict: 100, num_thread: 1 }
    const body = JSON.stringify({ model, stream: false, options, ...request })
    const response = await fetch(`http://${host}/api/${route}`, { method: 'POST', body })
    const reply = (await response.json()) as Line
    expect(reply.error).toBeUndefined()
    return reply
  }
  return {
    chat: ask('chat'),
    generate: ask('generate'),
    async [Symbol.asyncDispose]() {
      server.kill()
      await once(server, 'exit')
      vi.unstubAllEnvs()
      folder[Symbol.dispose]()
    },
  }
}
