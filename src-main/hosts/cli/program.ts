import { Command } from 'commander'
import { version } from '../../formats/installation'
import { addAgent } from './commands/agent'
import { addApi } from './commands/api'
import { addBench } from './commands/bench'
import { addChat } from './commands/chat'
import { addCompare } from './commands/compare'
import { addData } from './commands/data'
import { addDoctor } from './commands/doctor'
import { addEpisodes } from './commands/episodes'
import { addEval } from './commands/eval'
import { addExport } from './commands/export'
import { addForecast } from './commands/forecast'
import { addModel } from './commands/model'
import { addPredict } from './commands/predict'
import { addRuns } from './commands/runs'
import { addServe } from './commands/serve'
import { addSettings } from './commands/settings'
import { addTrain } from './commands/train'
import type { Session } from './session'

const commands = [
  addTrain,
  addChat,
  addCompare,
  addForecast,
  addExport,
  addEval,
  addPredict,
  addRuns,
  addEpisodes,
  addAgent,
  addModel,
  addData,
  addApi,
  addServe,
  addSettings,
  addDoctor,
  addBench,
]

export function buildProgram(session: Session): Command {
  const program = new Command('whetstone')
    .description('Fine-tune the 4-bit model you already run, on the computer you already own.')
    .version(version(), '--version')
    .option('--json', 'print JSON Lines: events, then the result as the last line')
    .configureHelp({ showGlobalOptions: true })
    // Make Commander throw usage errors, so that they are reported like every other failure.
    .exitOverride()
    .configureOutput({ outputError: () => {}, writeOut: (text) => session.output.print(text) })
    .hook('preAction', (_program, command) => {
      session.canOverwrite = command.options.some(({ long }) => long === '--overwrite')
      // A recipe's file is read by the command itself, so no call names it.
      const recipe = command.args[command.registeredArguments.findIndex((argument) => argument.name() === 'recipe')]
      if (recipe) session.checkNotPrintingTo({ recipe })
    })
  for (const add of commands) add(program, session)
  return program
}
