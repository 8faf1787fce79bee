import { z } from 'zod'
import { SavedStore } from '../../api/saved-store'
import { useStore } from '../../api/store'
import { Button } from '../../components/Button'
import { RowForm } from '../../components/RowForm'
import { importHubDataset } from './import-data'

/** The name outlives the field, which is hidden during a download, so that a subset can be added to it afterwards. */
const typedName = new SavedStore('whetstone.hub-dataset', z.string(), '')

export function HubDataset() {
  const name = useStore(typedName)
  return (
    <RowForm onSubmit={() => importHubDataset(name.trim())}>
      <input
        className="input"
        aria-label="Dataset on Hugging Face"
        placeholder="Or paste a Hugging Face dataset's address or name, such as openai/gsm8k:main"
        spellCheck={false}
        value={name}
        onChange={({ target }) => typedName.set(target.value)}
      />
      <Button type="submit" disabled={name.trim() === ''}>
        Fetch
      </Button>
    </RowForm>
  )
}
