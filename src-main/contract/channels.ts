/** Every call and event that the services offer. The app, the web host and the CLI all go through these. */
import { z } from 'zod'
import { Episode, Group, GroupSummary, Launches, ServedTool } from './agent'
import { BenchRequest, BenchResult, Proposal } from './bench'
import { ChatDelta, ChatReply, ChatRequest } from './chat'
import { Contender, MAX_CONTENDERS, MAX_PROMPTS, Replies } from './comparison'
import { DataReport, ShownRow } from './data-report'
import { Columns, Dataset, Inspection, Message, Reading, Sample, TaskRow } from './dataset'
import { Comparison, GridInspection, GridOffer, GridSource, GridSummary, Picture, Selection } from './grid'
import { CatalogueEntry, Model, Offer, Quant } from './model'
import { Preferences, Reclaimable } from './preferences'
import { Progress } from './progress'
import type { CallMap } from './protocol'
import { Recipe } from './recipe'
import { Estimate, ExportCheck, ExportFormat, Measurements, Run, RunDetail, RunName, Score } from './run'
import { Diagnosis } from './system'

const Nothing = z.object({})
const OneRun = z.object({ run: z.string() })
/** `path` is a file, a folder, or `hf:owner/name`. */
const DataFile = Reading.extend({ path: z.string() })
const Tokenized = DataFile.extend({ model: z.string().optional(), max_length: Recipe.shape.max_length })
/** Checked by `parseRecipe`, whose errors name the key at fault. Its paths are absolute. */
const RecipeFields = z.object({ recipe: z.record(z.string(), z.unknown()) })

const NewRun = RecipeFields.extend({ name: RunName.optional() })

/** Rows that went to the file `out`, or, without one, became a dataset. */
const Written = z.object({ path: z.string(), rows: z.number(), dataset: Dataset.nullable() })

const Offers = z.object({ offers: z.array(Offer) })
const Prompt = z.array(Message).min(1)

export const calls = {
  'models.list': { input: Nothing, output: z.object({ models: z.array(Model) }) },
  'models.catalogue': { input: Nothing, output: z.object({ entries: z.array(CatalogueEntry) }) },
  'models.search': { input: z.object({ query: z.string().trim().min(1).max(200) }), output: Offers },
  /** What Ollama, LM Studio and the Hugging Face cache hold, and that has not been added. */
  'models.elsewhere': { input: Nothing, output: Offers },
  'models.add': { input: z.object({ source: z.string(), quant: Quant.optional() }), update: Progress, output: Model },
  'models.remove': { input: z.object({ model: z.string() }), output: Nothing },

  'datasets.list': { input: Nothing, output: z.object({ datasets: z.array(Dataset) }) },
  'datasets.samples': { input: Nothing, output: z.object({ samples: z.array(Sample) }) },
  /** The column names of a file and their first values, for choosing a `map`. */
  'datasets.columns': { input: DataFile.pick({ path: true, sheet: true }), output: Columns },
  'datasets.inspect': {
    input: DataFile.extend({ model: z.string().optional() }),
    update: Progress,
    output: Inspection,
  },
  /** Writes the usable rows to `out` as JSON Lines, whole or not at all. It fails when no row is usable. */
  'datasets.convert': {
    input: DataFile.extend({ out: z.string() }),
    update: Progress,
    output: z.object({ rows: z.number(), usable: z.number(), notes: z.array(z.string()) }),
  },
  'datasets.report': {
    input: Tokenized.extend({
      ...Recipe.pick({ eval_data: true, eval_fraction: true, seed: true }).shape,
      model: z.string(),
    }),
    update: Progress,
    output: DataReport,
  },
  /** Usable rows, after the first `skip` of them. */
  'datasets.rows': {
    input: Tokenized.extend({ skip: z.int().min(0), count: z.int().min(1).max(100) }),
    update: Progress,
    output: z.object({ rows: z.array(ShownRow) }),
  },
  /** Writes every rejected row as CSV. Without `out`, the file goes to the home's exports. */
  'datasets.saveRejected': {
    input: Tokenized.extend({
      max_length: z.int().min(8).optional(),
      out: z.string().optional(),
      overwrite: z.boolean().default(false),
    }),
    update: Progress,
    output: z.object({ path: z.string(), rows: z.number() }),
  },
  /** Downloads a dataset from the hub, and gives its folder. */
  'datasets.fetch': { input: z.object({ name: z.string() }), update: Progress, output: z.object({ path: z.string() }) },
  /** Inspects a file and keeps a copy. It fails when no row is usable. */
  'datasets.add': {
    input: DataFile.extend({ name: z.string().optional() }),
    update: Progress,
    output: z.object({ dataset: Dataset, inspection: Inspection }),
  },

  /** Gives the path to use for a file or a folder of grids, or null for other data. With no path, that of the simulation. */
  'grids.add': {
    input: z.object({ path: z.string().optional() }),
    update: Progress,
    output: z.object({ path: z.string().nullable() }),
  },
  /** Reads every value. The next three read headers, and a few frames at most. */
  'grids.inspect': { input: z.object({ path: z.string() }), update: Progress, output: GridInspection },
  'grids.offer': { input: GridSource, update: Progress, output: GridOffer },
  'grids.summarize': { input: GridSource, update: Progress, output: GridSummary },
  'grids.picture': { input: GridSource.extend({ channel: z.int().min(0), time: z.int().min(0) }), output: Picture },
  /** `run` may be `RUN@STEP`. */
  'forecasts.compare': { input: OneRun.extend({ channel: z.int().min(0), start: z.int().min(0) }), output: Comparison },
  /** `target` is a run, `RUN@STEP` or an exported forecaster. It starts from the frames of `data` up to `start`. */
  'forecasts.create': {
    input: z.object({
      target: z.string(),
      data: z.string(),
      steps: z.int().min(1).max(10_000),
      start: z.string().optional(),
      axes: Selection.shape.axes,
      out: z.string().optional(),
      overwrite: z.boolean().default(false),
    }),
    update: Progress,
    output: z.object({ path: z.string(), first: z.string(), last: z.string() }),
  },

  'runs.list': { input: Nothing, output: z.object({ runs: z.array(Run) }) },
  /** With `points`, a longer run gives about that many of its steps, evenly spaced, and its latest. */
  'runs.show': { input: OneRun.extend({ points: z.int().min(1).optional() }), output: RunDetail },
  'runs.estimate': { input: RecipeFields, update: Progress, output: Estimate },
  /** Returns once the run is queued. Its updates are those of fetching the model and tokenizing the data. */
  'runs.start': { input: NewRun, update: Progress, output: Run },
  /** As `runs.start`, but the run is left paused, for this host or another to resume. */
  'runs.create': { input: NewRun, update: Progress, output: Run },
  /** Queues a run again, from its newest sound checkpoint. */
  'runs.resume': { input: OneRun, update: Progress, output: Run },
  'runs.stop': { input: OneRun, output: Run },
  'runs.pause': { input: OneRun, output: Run },
  'runs.remove': { input: OneRun, output: Nothing },
  'runs.rename': { input: OneRun.extend({ name: RunName }), output: Run },
  /** What would train the run again: as fields, and as YAML. */
  'recipes.show': { input: OneRun, output: RecipeFields.extend({ text: z.string() }) },
  /** Without `out`, the file goes to the home's exports. */
  'recipes.save': {
    input: OneRun.extend({ out: z.string().optional(), overwrite: z.boolean().default(false) }),
    output: z.object({ path: z.string() }),
  },

  /** Keeps a pasted configuration as a file. */
  'mcp.save': { input: z.object({ text: z.string() }), output: z.object({ path: z.string() }) },
  /** Starts nothing. With `approve`, it records that the person has seen `approve`, and agreed. */
  'mcp.review': {
    input: z.object({ path: z.string(), approve: Launches.shape.servers.optional() }),
    output: Launches,
  },
  'mcp.tools': { input: z.object({ path: z.string() }), output: z.object({ tools: z.array(ServedTool) }) },
  /** The tasks that ship with Whetstone. Those for `mcp` are for the example server, `mcp_config`. */
  'tasks.builtIn': {
    input: Nothing,
    output: z.object({
      mcp_config: z.string(),
      sets: z.array(Sample.omit({ try_prompt: true }).extend({ environment: z.string(), held_out: z.string() })),
    }),
  },
  /** A model writes tasks for the recipe's tools, and their calls are tried. `author` is as a recipe's `judge`. */
  'tasks.draft': {
    input: RecipeFields.extend({
      author: z.string(),
      author_model: z.string().optional(),
      count: z.int().min(1).max(1000),
    }),
    update: Progress,
    output: z.object({ tasks: z.array(TaskRow), discarded: z.number() }),
  },
  /** Writes tasks to `out`, or else adds them as a dataset. */
  'tasks.save': {
    input: z.object({ tasks: z.array(TaskRow).min(1), out: z.string().optional() }),
    update: Progress,
    output: Written,
  },
  /** Plays one group of the first task, and stores nothing. */
  'episodes.try': {
    /** `place` says which training task, as a share of the way through them. */
    input: RecipeFields.extend({ place: z.number().min(0).lt(1).default(0) }),
    update: Progress,
    output: Group.extend({ tied: z.boolean() }),
  },
  /** Plays the known solutions of up to `count` training tasks, and writes those that succeed as rows for `sft`. */
  'episodes.demonstrate': {
    input: RecipeFields.extend({ count: z.int().min(1).default(32), out: z.string().optional() }),
    update: Progress,
    output: Written,
  },
  /** Newest first. */
  'episodes.groups': {
    input: OneRun.extend({ held_out: z.boolean(), skip: z.int().min(0), count: z.int().min(1).max(200) }),
    output: z.object({ groups: z.array(GroupSummary), total: z.number() }),
  },
  'episodes.group': { input: OneRun.extend({ group: z.int() }), output: Group },
  /** Each update is one episode, oldest first. */
  'episodes.list': { input: OneRun.extend({ held_out: z.boolean().default(false) }), update: Episode, output: Nothing },
  /** Writes a run's good episodes as rows for `method`. */
  'episodes.save': {
    input: OneRun.extend({
      method: z.enum(['sft', 'dpo']),
      min_reward: z.number().optional(),
      out: z.string().optional(),
    }),
    update: Progress,
    output: Written,
  },

  /** `target` is a run, `RUN@STEP` or a model. The kind of the data decides the method that it is scored by. */
  'scores.evaluate': {
    input: z.object({
      target: z.string(),
      data: z.string(),
      ...Reading.omit({ more_data: true, eval_sheet: true }).shape,
      adapter: z.string().optional(),
    }),
    update: Progress,
    /** `rows` were scored, `truncated` of them cut short, and `dropped` more were left out. */
    output: Score.extend({ rows: z.number(), truncated: z.number(), dropped: z.number() }),
  },
  /** `target` is a run or a model. With `tools` it may call the run's MCP tools. Cancelling returns the reply so far. */
  'chat.reply': {
    input: ChatRequest.extend({
      target: z.string(),
      /** A GGUF adapter or a PEFT folder, in the place of any that the target has. */
      adapter: z.string().optional(),
      tools: z.boolean().default(false),
    }),
    update: ChatDelta,
    output: ChatReply,
  },
  /** The prompts that a run held out, without its own instructions. */
  'comparisons.prompts': { input: OneRun, output: z.object({ prompts: z.array(Prompt) }) },
  /** Each contender gives its likeliest reply to each prompt. */
  'comparisons.answer': {
    input: z.object({
      contenders: z.array(Contender).min(1).max(MAX_CONTENDERS),
      prompts: z.array(Prompt).min(1).max(MAX_PROMPTS),
      max_tokens: ChatRequest.shape.max_tokens.unwrap().default(256),
    }),
    update: Progress,
    output: z.object({ replies: Replies }),
  },
  /** Writes a person's choices as preference pairs: to `out`, or else as a dataset. */
  'comparisons.save': {
    input: z.object({
      choices: z.array(z.object({ prompt: Prompt, chosen: z.string(), rejected: z.string() })),
      name: z.string().min(1),
      out: z.string().optional(),
    }),
    update: Progress,
    output: Written,
  },
  /** `run` may be `RUN@STEP`. Without `out`, the file goes to the home's exports. `command` runs it. */
  'exports.create': {
    input: OneRun.extend({
      format: ExportFormat.optional(),
      out: z.string().optional(),
      overwrite: z.boolean().default(false),
      /** Whether to add it to Ollama too. */
      install: z.boolean().default(true),
    }),
    update: Progress,
    output: z.object({
      path: z.string(),
      bytes: z.number(),
      format: ExportFormat,
      /** All that this run can be exported as. */
      formats: z.array(ExportFormat),
      check: ExportCheck,
      warning: z.string().optional(),
      command: z.string(),
      /** The path of its model card. */
      card: z.string(),
      ollama: z.object({ name: z.string(), created: z.boolean(), note: z.string() }).optional(),
      system: z.string().optional(),
    }),
  },

  'settings.show': { input: Nothing, output: Preferences },
  /** It takes effect at each host's next start, and moves nothing. */
  'settings.home': { input: z.object({ path: z.string().min(1) }), output: Preferences },
  /** Null forgets it. */
  'settings.token': { input: z.object({ token: z.string().nullable() }), output: Preferences },
  'settings.clean': { input: z.object({ kinds: z.array(Reclaimable) }), output: z.object({ freed: z.number() }) },

  'system.bench': { input: BenchRequest, update: Progress, output: BenchResult },
  /** For data of this size. The first call times the machine for a few seconds. */
  'system.propose': {
    input: z.object({ rows: z.int().min(1), bytes: z.number().positive(), minutes: z.number().positive() }),
    update: Progress,
    output: Proposal,
  },
  'system.doctor': { input: Nothing, output: Diagnosis },
} satisfies CallMap
export type Calls = typeof calls

export const AppEvent = z.discriminatedUnion('name', [
  z.object({ name: z.literal('run.changed'), run: Run }),
  z.object({ name: z.literal('run.removed'), run: z.string() }),
  /** Only what is new since the last such event. */
  Measurements.extend({ name: z.literal('run.measured'), run: z.string() }),
  z.object({ name: z.literal('models.changed') }),
])
export type AppEvent = z.infer<typeof AppEvent>
