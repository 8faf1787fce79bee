/**
 * The job `taste`: a model practises against a reward model of the arguments' training pairs. A second reward model, the
 * judge, has learnt only the held-out pairs. It compares the model's replies to their prompts with those of its start.
 */
import { spawn } from 'node:child_process'
import { once as emitted } from 'node:events'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { CLI } from './command.js'
import { chosenParts, readRows } from './parts.js'

const METHODS = ['grpo', 'online_dpo', 'ppo']
/** The held-out pairs have only four prompts, so each is answered many times. */
const REPLIES_PER_PROMPT = 32
/** The judge's own accuracy is measured on so many of the training pairs. */
const CHECKED_PAIRS = 100

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length
const varianceOfMean = (values) => mean(values.map((value) => (value - mean(values)) ** 2)) / (values.length - 1)

/** Samples replies as the run of `recipe` does, through the API server, since `predict` takes only the likeliest. */
async function sampleReplies(home, target, prompts, { system, temperature, max_new_tokens }, seed) {
  const server = spawn(process.execPath, [CLI, 'api', target, '--json'], {
    env: { ...process.env, WHETSTONE_HOME: home },
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  const exited = emitted(server, 'exit')
  try {
    let address
    for await (const line of createInterface(server.stdout)) if ((address = JSON.parse(line)).url) break
    if (!address?.url) throw new Error(`${target} could not be served: ${JSON.stringify(address)}`)
    server.stdout.resume()
    async function ask(path, body) {
      const headers = { authorization: `Bearer ${address.key}`, 'content-type': 'application/json' }
      const response = await fetch(address.url + path, {
        headers,
        ...(body && { method: 'POST', body: JSON.stringify(body) }),
      })
      if (!response.ok) throw new Error(await response.text())
      return response.json()
    }

    const model = (await ask('/models')).data[0].id
    const rows = []
    for (const [place, prompt] of prompts.entries()) {
      const messages = [...(system ? [{ role: 'system', content: system }] : []), { role: 'user', content: prompt }]
      const settings = { temperature, max_tokens: max_new_tokens, n: REPLIES_PER_PROMPT }
      const { choices } = await ask('/chat/completions', {
        model,
        messages,
        ...settings,
        seed: 1e6 * seed + 1e3 * place,
      })
      for (const { message, finish_reason } of choices)
        rows.push({ prompt, reply: message.content, cut_off: finish_reason === 'length' })
    }
    return rows
  } finally {
    server.kill()
    await exited
  }
}

/**
 * How often one of `ours` outscores one of `theirs`, over all pairs of replies to one prompt, with the variance of that
 * share (DeLong et al., 1988). A tie counts as half. A blank reply has no score, and loses to any other.
 */
function winsOf(ours, theirs) {
  const scoreOf = ({ score }) => score ?? -Infinity
  const win = (one, other) => (scoreOf(one) === scoreOf(other) ? 0.5 : Number(scoreOf(one) > scoreOf(other)))
  const byOurs = ours.map((one) => mean(theirs.map((other) => win(one, other))))
  const byTheirs = theirs.map((other) => mean(ours.map((one) => win(one, other))))
  return { share: mean(byOurs), variance: varianceOfMean(byOurs) + varianceOfMean(byTheirs) }
}

/** `set` changes the runs that practise. `run` is a reward model of the training pairs that is trained already. */
export async function benchTaste({ home, whetstone, once, train, pathOf, writeRows }, options) {
  const { folder, model, set } = options
  const parts = chosenParts(['reward', ...METHODS], options.part)
  const [data, eval_data] = ['train', 'eval'].map((part) => join(folder, `arguments_${part}.jsonl`))
  const prompts = [...new Set(readRows(eval_data).map(({ prompt }) => prompt))]

  const reward_model = options.run ?? (await train({ model, method: 'reward', data, eval_fraction: 0 })).run
  const pairs = readRows(data)
  const stride = Math.ceil(pairs.length / CHECKED_PAIRS)
  const checked = writeRows(
    'arguments-checked',
    pairs.filter((_, row) => row % stride === 0),
  )
  const judge = await train({ model, method: 'reward', data: eval_data, eval_data: checked, eval_every: 1000, seed: 1 })
  const accuracy = judge.after.metrics.accuracy.toFixed(2)
  console.log(`Reward model: ${reward_model}. Judge: ${judge.run}, with an accuracy of ${accuracy} on other debates.`)

  /** Returns the path of a file with the replies of `target`, each with the judge's score. */
  function judged(target, { system, temperature, max_new_tokens }, seed) {
    const settings = { system, temperature, max_new_tokens }
    return once(['judged', target, settings, seed, judge.run], async () => {
      const replies = writeRows('replies', await sampleReplies(home, target, prompts, settings, seed))
      return whetstone('predict', judge.run, '--data', replies, '--out', pathOf(`judged-${Date.now()}`)).path
    })
  }

  for (const method of parts.filter((part) => METHODS.includes(part))) {
    const seed = Number(options.seed)
    const { run, before, after, minutes, peak_mb } = await train(
      { model, method, reward_model, data, eval_data, seed },
      set,
    )
    const { recipe, model_id } = whetstone('runs', 'show', run)
    // The start draws other random numbers than any trained model, so that the two samples are independent.
    const files = [await judged(run, recipe, seed + 1), await judged(recipe.from ?? model_id, recipe, 0)]
    const [ours, theirs] = files.map(readRows)
    const to = (prompt, rows) => rows.filter((row) => row.prompt === prompt)
    const wins = prompts.map((prompt) => winsOf(to(prompt, ours), to(prompt, theirs)))
    const margin = 1.96 * Math.sqrt(mean(wins.map(({ variance }) => variance)) / wins.length)

    const rounded = (score) =>
      Object.fromEntries(
        ['reward', 'kl', 'length', 'unended', 'repetition'].map((key) => [key, Number(score[key].toFixed(3))]),
      )
    console.table({ start: rounded(before), [`${method}, seed ${seed}`]: rounded(after) })
    const shares = wins.map(({ share }) => share)
    const byPrompt = shares.map((share) => share.toFixed(2)).join(', ')
    console.log(
      `${run} wins ${mean(shares).toFixed(2)} ± ${margin.toFixed(2)} against its start. By prompt: ${byPrompt}.`,
    )
    console.log(
      `It took ${minutes.toFixed(1)} minutes and ${peak_mb} MB. Read the replies, which are all in ${files[0]}:`,
    )
    for (const prompt of prompts) console.log(`\n> ${prompt}\n${to(prompt, ours)[0].reply}`)
  }
}
