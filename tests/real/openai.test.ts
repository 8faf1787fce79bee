/** `whetstone api`, used through OpenAI's Python client. */
import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, test } from 'vitest'
import { temporaryFolder } from '../support/app'
import { startCli } from '../support/cli'
import { tinyModel } from '../support/models'
import { folderIn } from './support'

test("OpenAI's Python client can use each feature", async (context) => {
  const packages = folderIn('WHETSTONE_OPENAI_PYTHONPATH', context)
  using home = temporaryFolder()
  using server = startCli(home.path, ['api', await tinyModel(), '--port', '0', '--json'])
  const { url, key, models } = await server.line((line) => line.url)
  const env = { ...process.env, PYTHONPATH: packages, OPENAI_API_KEY: key, no_proxy: '127.0.0.1' }
  const script = join(import.meta.dirname, 'openai_client.py')
  const { stdout } = await promisify(execFile)('python3', [script, url, models[0]], { env })
  expect(stdout.trim().split(/\s+/)).toEqual([
    ...['models', 'streaming', 'roles_and_parts', 'stop', 'response_format', 'tools', 'completions'],
    ...['sixteen_at_once', 'hanging_up', 'errors'],
  ])
})
