/** Reads datasets, off the host's own thread. llama.cpp loads only for a call that names a model. */
import { basename } from 'node:path'
import { type DataRow, Reading } from '../contract/dataset'
import { hasTeacherPass, isRawText, type Method } from '../contract/methods'
import type { Progress } from '../contract/progress'
import type { CallContext } from '../contract/protocol'
import type { TaskColumns } from '../contract/task'
import type { TemplateSettings } from '../contract/template-settings'
import { readerCalls } from '../contract/workers/reader'
import { listColumns } from '../datasets/columns'
import { saveCorrected } from '../datasets/correction/copy'
import { convert, inspect, listPictureFiles, saveRejected } from '../datasets/inspect'
import { fetchPictures } from '../datasets/pictures/addresses'
import { addPredictions } from '../datasets/predicting/add-predictions'
import { listPrompts } from '../datasets/predicting/list-prompts'
import { report, showRows } from '../datasets/report'
import type { RowSource } from '../datasets/survey'
import { readTasks } from '../datasets/tasks'
import { tokenize } from '../datasets/tokenize'
import { addPicture, thumbnailOf } from '../formats/picture-file'
import { keepHeapSmall } from '../formats/small-heap'
import { Encoder } from '../tokenization/encoder'
import { openVocabulary } from '../tokenization/vocabulary'
import { serve } from './serve'

type Call = CallContext<Progress>
type Options = Reading & {
  eval_data?: string | undefined
  method?: Method | undefined
  environment?: string
  trained_columns?: TaskColumns | undefined
  text_only?: boolean | undefined
  picture_question?: string | undefined
}

/** Progress is throttled, since a file that is read in small chunks would report far too often. */
const REPORT_EVERY_MS = 100

/** The options through which a call can cancel the reading of a file, and hears of its progress. */
function following(label: string, { signal, report }: Call) {
  let reportedAt = -Infinity
  function onBytes(done: number, total: number): void {
    if (done < total && performance.now() - reportedAt < REPORT_EVERY_MS) return
    reportedAt = performance.now()
    report({ label, done, total, unit: 'bytes' })
  }
  return { signal, onBytes }
}

function source(path: string, reading: Options, call: Call): RowSource {
  const { signal, onBytes } = following(`Reading ${basename(path)}`, call)
  const { eval_data: except, environment, method, trained_columns: trainedColumns } = reading
  return {
    ...Reading.parse(reading),
    path,
    except,
    environment,
    trainedColumns,
    pictureQuestion: reading.picture_question,
    asText: isRawText(method),
    ...(method && hasTeacherPass(method) && { keepsPrompts: true, asTasks: false }),
    textOnly: reading.text_only ?? false,
    signal,
    onBytes,
  }
}

/** Returns the source for `eval_data`, which is read with the training data's settings but its own file and sheet. */
function heldOutSource({ eval_data, ...reading }: Options, call: Call) {
  return eval_data === undefined
    ? undefined
    : source(eval_data, { ...reading, more_data: undefined, sheet: reading.eval_sheet ?? reading.sheet }, call)
}

/** Whether a model that is being scored can read pictures, and was not trained on text alone. */
const wasShownPictures = ({ vision, trained_columns }: Options & TemplateSettings) =>
  vision !== undefined && (!trained_columns || trained_columns.image !== undefined)

async function withEncoder<Result>(
  { model, ...settings }: { model?: string | undefined } & TemplateSettings,
  work: (encoder: Encoder | undefined) => Promise<Result>,
) {
  using vocabulary = model === undefined ? undefined : await openVocabulary(model, settings)
  return await work(vocabulary && new Encoder(vocabulary))
}

serve(readerCalls, {
  addPicture,
  fetchPictures,
  pictureFiles: (input, call) => listPictureFiles(source(input.path, input, call)),
  thumbnail: async ({ picture, size }) => ({ url: await thumbnailOf(picture, size) }),
  columns: (input, { signal }) => listColumns({ ...input, signal }),
  inspect: (input, call) =>
    withEncoder(input, (encoder) => inspect(source(input.path, input, call), encoder, heldOutSource(input, call))),
  convert: (input, call) => convert(source(input.path, input, call), input.out),

  correct: (input, call) => saveCorrected(source(input.path, input, call), input.corrections, input.out),

  report: ({ max_length, ...input }, call) =>
    withEncoder(input, (encoder) => {
      const heldOut = heldOutSource(input, call) ?? { fraction: input.eval_fraction, seed: input.seed }
      return report(source(input.path, input, call), heldOut, { encoder: encoder!, max_length })
    }),

  rows: ({ max_length, skip, count, ...input }, call) =>
    withEncoder(input, async (encoder) => ({
      rows: await showRows(source(input.path, input, call), skip, count, encoder && { encoder, max_length }),
    })),

  saveRejected: ({ out, max_length, ...input }, call) =>
    withEncoder(input, async (encoder) => ({
      path: out,
      rows: await saveRejected(source(input.path, input, call), out, (row: DataRow) =>
        encoder?.encode(row, max_length),
      ),
    })),

  listPrompts(input, call) {
    keepHeapSmall()
    return listPrompts(input, following(`Reading ${basename(input.data)}`, call))
  },

  addPredictions(input, call) {
    keepHeapSmall()
    return addPredictions(input, following(`Writing ${basename(input.out)}`, call))
  },

  tasks: (input, call) => readTasks(source(input.data, input, call), heldOutSource(input, call), input),

  tokenize: (input, call) =>
    withEncoder(input, (encoder) =>
      tokenize({
        encoder: encoder!,
        method: input.method,
        data: {
          ...source(input.data, input, call),
          asTasks: false,
          ...(!input.asks && { textOnly: !wasShownPictures(input) }),
        },
        evalData: heldOutSource(input, call),
        evalFraction: input.eval_fraction,
        maxLength: input.max_length,
        maxRows: input.max_rows,
        seed: input.seed,
        asks: input.asks,
        trainOut: input.train_out,
        evalOut: input.eval_out,
        variationsOut: input.variations_out,
        heldOutKeys: input.held_out_keys,
        task: { rowsOut: input.rows_out, keysOut: input.keys_out, everyRow: input.every_row, schema: input.schema },
      }),
    ),
})
