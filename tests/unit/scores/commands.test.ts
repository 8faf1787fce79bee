/** Scoring from the command line, with a judge at an address. */
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { afterAll, expect, test } from 'vitest'
import { temporaryFolder } from '../../support/app'
import { eventually, runCli, settings, startCli } from '../../support/cli'
import { tinyRecipe } from '../../support/recipes'
import { colourRecipe } from '../../support/scoring'

const folder = temporaryFolder()
const home = join(folder.path, 'home')

/** A judge that accepts equal text, and leaves its questions unanswered once it has answered `limit`. */
const judged: { conversation: { content: string }[]; right_answer: string; reply: string }[] = []
let limit = Infinity
let waiting = 0
const server = createServer(async (request, response) => {
  const record = JSON.parse(JSON.parse(await text(request)).messages[1].content)
  if (judged.length >= limit) return void waiting++
  judged.push(record)
  const content = JSON.stringify({ correct: record.reply === record.right_answer })
  response.end(JSON.stringify({ choices: [{ message: { content } }] }))
})
await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve))
const judge = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`
afterAll(() => {
  server.close().closeAllConnections()
  folder[Symbol.dispose]()
})

test('a judge needs consent, and a run that is killed while it is judged goes on to print its results', async () => {
  const recipe = {
    ...(await tinyRecipe(folder.path)),
    ...colourRecipe(folder.path),
    metrics: ['accuracy', 'judge'],
    judge,
  }
  const refused = await runCli(home, ['train', ...settings(recipe), '--json'])
  expect([refused.last.error.code, judged.length]).toEqual(['not_approved', 0])

  // One question is the check before training, and twenty are about the trained model's replies.
  limit = 21
  using training = startCli(home, ['train', ...settings(recipe), '--yes', '--json'])
  const { run } = await training.line(({ event }) => event === 'start')
  await eventually(() => expect(waiting).toBeGreaterThan(0))
  training.child.kill('SIGKILL')
  await training.finished

  limit = Infinity
  const { stdout } = await runCli(home, ['resume', run])
  expect(judged).toHaveLength(1 + 4 * 20)
  expect(judged[1]!.conversation.at(-1)!.content).toMatch(/^Box 1\d\d is /)
  expect(stdout).toMatch(/^It gets 90% of 20 held-out rows right, up from \d+%\.$/m)
  expect(stdout).toMatch(/^Trained +(90% \(\d+% to [\d.]+%\)) +\1$/m)
  expect(stdout).toMatch(/^Commonest answer +\d+% .* \+\d+ \(/m)
  expect(stdout).toMatch(/ROWS +ANSWER +REPLY\n1 +\w+ +\w+\n[^]*whetstone predict [^]*whetstone api /)
})
