/** RL runs whose processes are killed, hung or suspended. Processes are found through Linux's /proc. */
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { beforeAll, describe, expect, test } from 'vitest'
import { processMemoryMb, processTree } from '../../src-main/runtime/peak-memory'
import { cameraRecipe } from '../support/agent-pictures'
import { approvedConfig, ask, counterServer, episodesOf, lettersRecipe, someTasks, writeLines } from '../support/agents'
import { eventually, settings, startCli } from '../support/cli'
import { numbersOf, openRuns } from '../support/runs'

const { app, recipe, start, until, ended, train, resume, show, filesOf } = await openRuns()
const letters = { ...lettersRecipe(app.folder), epochs: null }

function commandOf(pid: number): string {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8')
  } catch {
    return ''
  }
}
const named = async (name: string, root = process.pid) =>
  (await processTree(root)).filter((pid) => commandOf(pid).includes(name))
const kill = (name: string) => eventually(async () => process.kill((await named(name))[0]!, 'SIGKILL'))
const allGone = (pids: number[]) => eventually(() => expect(pids.map(commandOf).filter(Boolean)).toEqual([]))

async function expectEachEpisodeOnce(run: string, rounds: number) {
  const episodes = await episodesOf(app, run)
  expect(episodes).toHaveLength(8 * rounds)
  expect(new Set(episodes.map(({ round, task, attempt }) => `${round} ${task} ${attempt}`)).size).toBe(8 * rounds)
  expect((await show(run)).metrics.map(({ step }) => step)).toEqual(
    Array.from({ length: rounds }, (_, index) => index + 1),
  )
  return episodes
}

describe.runIf(process.platform === 'linux')('on MCP tools', () => {
  const { server, control } = counterServer(app.folder, { STUBBORN: '1' })
  let mcp: object

  beforeAll(async () => {
    const tools = [{ name: 'peek', description: '', parameters: { type: 'object', properties: {} } }]
    const messages = [
      ...ask('Count').prompt,
      { role: 'assistant', content: '', tool_calls: [{ name: 'peek', arguments: {} }] },
      { role: 'tool', content: '0' },
      { role: 'assistant', content: '0' },
    ]
    const data = writeLines(app.folder, [{ messages, tools }])
    const warm = await train({ data, eval_fraction: 0, epochs: 150, rank: 16, learning_rate: 0.01 })
    const tasks = writeLines(
      app.folder,
      [1, 2].map((id) => ask('Count', { answer: '0', id })),
    )
    mcp = {
      ...{
        ...letters,
        from: warm.run,
        rank: 16,
        data: tasks,
        eval_fraction: 0,
        max_new_tokens: 48,
        max_turns: 3,
        max_steps: 40,
      },
      ...{
        environment: 'mcp',
        mcp_config: await approvedConfig(app, { server }),
        mode: 'async',
        temperature: 0.2,
        learning_rate: 1e-6,
      },
    }
  })

  test('a killed sampler, server or environment loses no episode, a hung tool one, and no process stays', async () => {
    const run = await start({ ...mcp, tool_seconds: 3 })
    const seen = new Set<number>()
    const goesOn = async () => {
      const { steps } = await show(run)
      await until(run, (now) => now.steps > steps + 2)
      for (const pid of await processTree(process.pid)) if (pid !== process.pid) seen.add(pid)
    }
    for (const victim of ['sampler.worker', 'server.js', 'environment.worker']) {
      await goesOn()
      await kill(victim)
    }
    await goesOn()
    writeFileSync(join(control, 'hang'), '')

    expect(await ended(run)).toMatchObject({ status: 'finished' })
    const episodes = await expectEachEpisodeOnce(run, 40)
    expect(episodes.flatMap(({ failure }) => failure ?? [])).toEqual(['The tool peek did not answer within 3 s.'])
    expect(
      episodes.filter(({ turns, reward }) => reward === 1 && turns[0]!.observation === '0').length,
    ).toBeGreaterThan(160)
    await allGone([...seen])

    const reply = await app.call('chat.reply', {
      target: run,
      messages: ask('Count').prompt,
      tools: true,
      temperature: 0,
    })
    expect(reply).toMatchObject({
      text: '0',
      stopped: true,
      exchanges: [{ tool_calls: [{ function: { name: 'peek' } }] }, { content: '0' }],
    })
  })

  test('a long system suspend triggers no timeout, and a killed host leaves no process', async () => {
    using host = startCli(app.home.root, [
      'train',
      ...settings({ ...recipe, ...mcp, tool_seconds: 2, checkpoint_every: 4 }),
      '--json',
    ])
    const { run } = await host.line(({ event }) => event === 'start')
    await host.line(({ step }) => step === 2)
    const family = await processTree(host.child.pid!)
    // Suspend the server first, so that tool calls are pending when the other processes are suspended.
    for (const pid of await named('server.js', host.child.pid)) process.kill(pid, 'SIGSTOP')
    await sleep(500)
    for (const pid of family) process.kill(pid, 'SIGSTOP')
    await sleep(13_000)
    for (const pid of family) process.kill(pid, 'SIGCONT')

    await host.line(({ step }) => step === 10)
    expect(await processTree(host.child.pid!)).toEqual(family)
    host.child.kill('SIGKILL')
    await allGone(family)
    await until(run, ({ status }) => status === 'interrupted')
    const before = await episodesOf(app, run)
    expect(await resume(run)).toMatchObject({ status: 'finished' })
    const episodes = await expectEachEpisodeOnce(run, 40)
    expect(episodes).toEqual(expect.arrayContaining(before))
    expect(episodes.filter(({ status }) => status === 'abandoned')).toEqual([])
  })
})

describe.runIf(process.platform === 'linux')('in a custom environment module', () => {
  test('a killed trainer resumes in the middle of a round, on the stored episodes, as if it had never stopped', async () => {
    const fields = {
      ...letters,
      max_turns: 1,
      loss: 'gspo',
      round_epochs: 3,
      max_steps: 150,
      checkpoint_every: 4,
      keep_checkpoints: 1,
      eval_every: 50,
    }
    const whole = await train({ ...fields })
    const run = await start({ ...fields, checkpoint_every: 11 })
    await until(run, ({ steps }) => steps > 12)
    await kill('trainer.worker')
    const failed = await ended(run)
    expect(failed).toMatchObject({ status: 'failed', failure: { code: 'worker_died' } })
    expect(existsSync(join(filesOf(run).checkpoint(failed.checkpoint!), 'round.gguf'))).toBe(
      failed.checkpoint! % 3 !== 0,
    )
    expect(await named('.worker')).toEqual([])

    const resumed = await resume(run)
    expect(numbersOf(resumed)).toEqual(numbersOf(whole))
    expect(resumed.evaluations).toEqual(whole.evaluations)
    expect(await episodesOf(app, run)).toEqual(await episodesOf(app, whole.run))
  })

  test('a killed run with pictures resumes as if it had never stopped, though their features have been deleted', async () => {
    const fields = { ...(await cameraRecipe(app.folder)), round_epochs: 3, max_steps: 21, checkpoint_every: 4 }
    const whole = await train(fields)
    expect(whole).toMatchObject({ status: 'finished', data: { pictures: 10 }, recipe: { image_size: 48 } })
    expect(whole.metrics[0]!.mismatch).toBeLessThan(0.005)
    const run = await start(fields)
    await until(run, ({ steps }) => steps > 4, 5)
    await kill('trainer.worker')
    expect(await ended(run)).toMatchObject({ status: 'failed', failure: { code: 'worker_died' } })
    rmSync(join(app.home.pictures, 'features'), { recursive: true })

    const resumed = await resume(run)
    expect([numbersOf(resumed), resumed.evaluations]).toEqual([numbersOf(whole), whole.evaluations])
    expect(await episodesOf(app, run)).toEqual(await episodesOf(app, whole.run))
  })

  test('a stopped run is scored, and stopping does not wait for an environment that is stuck in a loop', async () => {
    const run = await start({ ...letters, max_steps: 1000 })
    await until(run, ({ steps }) => steps > 1)
    await app.call('runs.stop', { run })
    expect(await ended(run)).toMatchObject({ status: 'stopped', after: { reward: expect.any(Number) } })

    const stuck = await start({ ...letters, data: someTasks(app.folder, () => ({ spin: true })), tool_seconds: 3600 })
    await until(stuck, ({ status }) => status === 'running')
    await sleep(2000)
    await app.call('runs.stop', { run: stuck })
    expect(await ended(stuck)).toMatchObject({ status: 'stopped' })
    expect(await named('.worker')).toEqual([])
  })

  test('an environment that is stuck in a loop ends when its host is killed', async () => {
    const data = someTasks(app.folder, () => ({ spin: true }))
    using host = startCli(app.home.root, ['train', ...settings({ ...recipe, ...letters, data }), '--json'])
    await eventually(async () => expect(await named('sampler.worker', host.child.pid)).toHaveLength(1))
    await sleep(2000)
    const family = await processTree(host.child.pid!)
    host.child.kill('SIGKILL')
    await allGone(family)
  })

  test("a sampler's memory is flat over 200 policy versions", async () => {
    // Each adapter is 5 MB, so leaking them would add a gigabyte.
    const run = await start({
      ...letters,
      rank: 512,
      max_steps: 1000,
      max_turns: 1,
      max_new_tokens: 2,
      eval_fraction: 0,
      learning_rate: 1e-5,
    })
    const readings = []
    for (const step of [20, 220]) {
      await until(run, ({ steps }) => steps >= step)
      readings.push(await processMemoryMb((await named('sampler.worker'))[0]!))
    }
    await app.call('runs.pause', { run })
    await ended(run)
    expect(readings[1]! - readings[0]!).toBeLessThan(50)
  })
})
