import { environments, isBuiltIn, isPromptsOnly } from '../../contract/environments'
import { hasCritic } from '../../contract/methods'
import type { Model } from '../../contract/model'
import { type Picture, picturesIn, type Vision } from '../../contract/picture'
import type { Recipe } from '../../contract/recipe'
import type { Estimate } from '../../contract/run'
import { visionOf } from '../../contract/template-settings'
import { readGguf } from '../../formats/gguf'
import { samplerSize } from '../../models/sampler-size'
import { readModelSpec } from '../../models/supported'
import { tasksInRound } from '../../rl/common/rounds'
import { ReplayBuffer } from '../../rl/host/replay-buffer'
import type { Context } from '../../runtime/context'
import { inputFiles } from '../../runtime/run-files'
import { writePictureList } from '../../tokenization/pictures/list-file'
import { tilesOf } from '../../tokenization/pictures/tiles'
import { writeTokenFile } from '../../tokenization/token-file'
import { jobFor, type Prepared } from '../runs/prepare'
import { resolveRole } from '../runs/roles'
import { countCriticParameters } from './critic'
import { mayShowPictures } from './pictures'
import { picturesOfTasks } from './tasks'

const CHARACTERS_PER_TOKEN = 4
/** Assumed sizes of a multi-turn episode, since an estimate plays none. */
const GUESS = { turns: 3, replyTokens: 32, instructionTokens: 150 }
/** The time to sample an episode and train on it, as a multiple of the time to train on it. */
const SAMPLING_TIME_FACTOR = 2
/** The memory of one sampler and the environment, without the KV cache and the weights shared with the trainer. */
const HELPER_MB = 450
/** The time of a forward pass, as a share of the time to train on the same tokens. */
const FORWARD_TIME_FACTOR = 0.4
/** The memory of a reward model's process, without its weights. */
const SCORER_MB = 250
/** The time to train a critic, as a share of the time to train the policy. It computes no logits. */
const CRITIC_TIME_FACTOR = 0.8
/** Each of a critic's parameters has a gradient and two AdamW moments, all in f32. */
const CRITIC_BYTES = 16
const TOOL_PICTURES = 'The estimate does not count any pictures that the environment or its tools return.'

/** A picture's tiles, each followed by a token that stands for its marker. */
const tokensOf = (picture: Picture, vision: Vision) => tilesOf(picture, vision).flatMap(({ tokens }) => [...tokens, 0])

/** The trainer times the encoder for the pictures of a job's held-out rows too, so each is given to it as one. */
async function listForEncoding(pictures: Picture[], vision: Vision | undefined, folder: string): Promise<void> {
  if (pictures.length === 0) return
  const examples = pictures.map((picture) => {
    const tokens = Int32Array.from(tokensOf(picture, vision!))
    return { tokens, trained: new Uint8Array(tokens.length).fill(1, -1) }
  })
  await writeTokenFile(inputFiles(folder).eval, examples)
  await writePictureList(inputFiles(folder).eval, pictures)
}

/** The size of one sampler's KV cache and recurrent states. */
async function cacheMegabytes({ environment, max_length, max_new_tokens }: Recipe, model: Model): Promise<number> {
  const spec = readModelSpec(await readGguf(model.path))
  const longest = Math.min(max_length, model.context_length)
  return samplerSize(spec, longest, max_new_tokens, isPromptsOnly(environment)).bytes / 2 ** 20
}

/** A rough estimate. The trainer times SFT on one round of synthetic episodes, and that is scaled to the whole run. */
export async function estimateAgent(
  context: Context,
  { recipe, model, tasks, warnings }: Required<Pick<Prepared, 'recipe' | 'tasks' | 'warnings'>> & { model: Model },
  folder: string,
  signal: AbortSignal,
): Promise<Estimate> {
  const trained = tasks.filter(({ held_out }) => !held_out)
  const buffer = new ReplayBuffer(recipe, trained)
  const { steps } = buffer
  const vision = visionOf(model, recipe)
  const isSingle = isBuiltIn(recipe.environment) && environments[recipe.environment].singleTurn
  const turns = isSingle ? 1 : Math.min(recipe.max_turns, GUESS.turns)
  const reply = turns * (isSingle ? recipe.max_new_tokens : Math.min(recipe.max_new_tokens, GUESS.replyTokens))

  const examples = trained.slice(0, tasksInRound(recipe)).flatMap(({ content }, task) => {
    const text = JSON.stringify(content.prompt.map((message) => ({ ...message, pictures: undefined })))
    const prompt =
      Math.ceil(text.length / CHARACTERS_PER_TOKEN) +
      picturesIn(content.prompt).flatMap((picture) => tokensOf(picture, vision!)).length +
      (isSingle ? 0 : GUESS.instructionTokens)
    const length = Math.min(prompt + reply, recipe.max_length, model.context_length)
    const start = Math.max(1, length - reply)
    return Array.from({ length: recipe.group_size }, (_, attempt) => ({
      tokens: new Int32Array(length).fill(task % 256, 0, start).fill(attempt, start),
      trained: new Uint8Array(length).fill(1, start),
    }))
  })
  await writeTokenFile(inputFiles(folder).train, examples)
  const rounds = Math.min(steps, Math.ceil(trained.length / tasksInRound(recipe)) * recipe.epochs)
  const played = Array.from({ length: Math.min(rounds, trained.length) }, (_, round) => buffer.tasksOf(round + 1))
  await listForEncoding(
    picturesOfTasks([...played.flat(), ...tasks.filter(({ held_out }) => held_out)]),
    vision,
    folder,
  )

  const asRows = { ...recipe, method: 'sft' as const, batch_size: examples.length, epochs: 1 }
  const { supervisor } = context
  await using trainer = supervisor.start('trainer')
  const round = await trainer.call('estimate', jobFor(asRows, model, folder, recipe.threads ?? supervisor.cores), {
    signal,
  })
  const encoderMegabytes = vision && recipe.image_size ? vision.bytes / 2 ** 20 : 0
  const encoding = round.encoding_seconds ?? 0
  const unseen = vision && mayShowPictures(recipe) ? [TOOL_PICTURES] : []
  const rewardModel = await resolveRole(context, recipe, 'reward_model', { signal })
  const judge = rewardModel?.model
  const criticMegabytes = (CRITIC_BYTES * (await countCriticParameters(recipe, model, rewardModel))) / 2 ** 20
  // A reward model's run also reads each episode with that model and with the reference.
  const scoring = judge ? FORWARD_TIME_FACTOR * (1 + judge.parameters / model.parameters) : 0
  // A critic is trained on each episode too, and its rewards need the reference even without a reward model.
  const appraising = hasCritic(recipe.method) ? CRITIC_TIME_FACTOR + (judge ? 0 : FORWARD_TIME_FACTOR) : 0
  const passes = SAMPLING_TIME_FACTOR + scoring + appraising
  /** A model that has the same file as the one being trained shares its memory. */
  const weightMegabytes = (other?: Model) => (other && other.sha256 !== model.sha256 ? other.bytes / 2 ** 20 : 0)
  const scorerMegabytes = judge ? SCORER_MB + weightMegabytes(judge) : 0
  const teacher = (await resolveRole(context, recipe, 'teacher', { signal }))?.model
  const teaching = teacher ? (FORWARD_TIME_FACTOR * teacher.parameters) / model.parameters : 0
  const secondsFor = (factor: number) => Math.ceil((round.estimated_seconds - encoding) * rounds * factor)
  return {
    ...round,
    warnings: [...round.warnings, ...warnings, ...unseen],
    steps,
    estimated_mb: Math.ceil(
      round.estimated_mb +
        scorerMegabytes +
        criticMegabytes +
        weightMegabytes(teacher) +
        (HELPER_MB + encoderMegabytes + (await cacheMegabytes(recipe, model))) * recipe.samplers,
    ),
    estimated_seconds: secondsFor(passes + teaching) + encoding,
    ...(teacher && { teaching_seconds: secondsFor(teaching) }),
  }
}
