import { Upload } from 'lucide-react'
import { useEffect, useState } from 'react'
import { queryClient, runQuery } from '../../api/queries'
import { links, navigate, route } from '../../api/route'
import { Empty } from '../../components/Page'
import { viewOf } from '../../components/run-kinds'
import { addModelFiles } from '../models/adding'
import { predictingOf } from '../predict/predicting'
import { draft, updateDraft } from '../wizard/draft'
import { importFiles } from '../wizard/import-data'

/** The run that a dropped file is for, if its results or its Use tab are on screen and it has a model to predict with. */
function predictingRun(): string | undefined {
  const [screen, id = '', tab = ''] = route.get()
  const run = screen === 'runs' && ['results', 'use'].includes(tab) && queryClient.getQueryData(runQuery(id).queryKey)
  return run && run.checkpoint !== null && viewOf(run.recipe).tabs.includes('use') ? id : undefined
}

/** Adds GGUF files as models. Any other files are predicted by the run on screen, or else go to the wizard. */
function take(files: File[]): void {
  const models = files.filter(({ name }) => /\.gguf$/i.test(name))
  const data = files.filter((file) => !models.includes(file))
  const run = predictingRun()
  if (run && models.length === 0) {
    predictingOf(run).takeFiles(data)
    return navigate(links.run(run, 'use'))
  }
  // Someone who is part of the way through the wizard means to train this model, and stays there.
  const { step, dataset } = draft.get()
  const isChoosingModel = [undefined, 'new'].includes(route.get()[0]) && (step === 'model' || dataset !== null)
  if (isChoosingModel && data.length === 0) updateDraft({ step: 'model' })
  if (models.length > 0) addModelFiles(models, ({ id }) => updateDraft({ model: id }))
  if (data.length > 0) importFiles(data)
  navigate(data.length > 0 || isChoosingModel ? links.wizard : links.models)
}

/** Takes files that are dropped anywhere on the window. By default the browser would navigate to the file. */
export function DropTarget() {
  // `dragenter` and `dragleave` fire for every element that the pointer crosses, so count them: a drag is over the
  // window while the count is positive.
  const [depth, setDepth] = useState(0)

  useEffect(() => {
    const controller = new AbortController()
    const on = (type: 'dragenter' | 'dragover' | 'dragleave' | 'drop', act?: (files: FileList) => void) => {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes('Files')) return
        event.preventDefault()
        act?.(event.dataTransfer.files)
      }
      addEventListener(type, listener, { signal: controller.signal })
    }
    on('dragenter', () => setDepth((current) => current + 1))
    on('dragleave', () => setDepth((current) => Math.max(0, current - 1)))
    on('dragover')
    on('drop', (files) => {
      setDepth(0)
      take([...files])
    })
    return () => controller.abort()
  }, [])

  if (depth === 0) return null
  const text = predictingRun()
    ? 'You get its rows back, each with the prediction of this run.'
    : 'You will see what it holds before anything is trained. A GGUF file is added to your models.'
  return (
    <div className="drop-target">
      <Empty icon={Upload} title="Drop to use this file" text={text} />
    </div>
  )
}
