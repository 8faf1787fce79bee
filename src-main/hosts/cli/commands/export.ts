import { type Command, Option } from 'commander'
import { ExportFormat, picturesMatch, promptsMatch, taskScoreText } from '../../../contract/export'
import type { Session } from '../session'
import { count, loss, size } from '../text'

interface Options {
  format?: ExportFormat
  out?: string
  overwrite?: boolean
}

export function addExport(program: Command, session: Session): void {
  program
    .command('export <run>')
    .description('write a run, or RUN@STEP, to a file, and check it by loading it again')
    .addOption(
      new Option('--format <format>', 'what to write (default: what the run trained)').choices(ExportFormat.options),
    )
    .option('--out <path>', 'a file or a folder (default: the exports folder of the home)')
    .option('--overwrite', 'replace a file that is already there')
    .action(async (run: string, { format, out, overwrite }: Options) => {
      const result = await session.client.export({ run, format, out, overwrite }, session.options)
      const { base_loss, trained_loss, exported_loss, rows, held_out, continued } = result.check
      const isForecaster = result.format === 'safetensors'
      const start = isForecaster ? 'persistence' : continued ? 'before this stage' : 'base'
      session.output.result(result, () =>
        [
          `Exported ${result.path} (${size(result.bytes)}).`,
          ...result.companions.map((file) => `Keep ${file} with it.`),
          taskScoreText(result.check),
          `Loss on ${count(rows, `${held_out ? 'held-out' : 'training'} ${isForecaster ? 'forecast' : 'row'}`)}: ` +
            `${start} ${loss(base_loss)}, trained ${loss(trained_loss)}, exported ${loss(exported_loss)}.`,
          picturesMatch(result.check),
          promptsMatch(result.check),
          result.warning,
          result.ollama?.note,
          `${result.format === 'peft' ? 'Load it in Python' : `Run it${isForecaster || result.ollama ? '' : ' in llama.cpp'}`}:\n  ${result.command}`,
          result.server_command && `Or serve it:\n  ${result.server_command}`,
        ]
          .filter(Boolean)
          .join('\n'),
      )
    })
}
