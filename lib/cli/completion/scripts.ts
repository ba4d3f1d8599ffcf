// The scripts name no command or flag. They ask davit at each Tab, so a saved script stays right after an upgrade.
// None of them evaluates a candidate, since the name of a context may contain any shell character.

const BASH = `# Completes davit in bash. Load it in ~/.bashrc with: eval "$(davit completion bash)"
_davit() {
  local kind reply
  COMPREPLY=()
  {
    read -r kind
    while IFS= read -r reply; do COMPREPLY+=("$reply"); done
  } <<<"$(command davit completion bash -- "\${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)"
  # The bash 3 of macOS has no compopt, so it offers files whenever there is no candidate.
  if [[ $kind != files ]]; then compopt +o default 2>/dev/null; fi
  if [[ \${COMPREPLY[0]-} == */ ]]; then compopt -o nospace 2>/dev/null; fi
  return 0
}
complete -o default -F _davit davit
`;

const ZSH = `#compdef davit
# Completes davit in zsh. Load it in ~/.zshrc, after compinit, with: eval "$(davit completion zsh)"
_davit() {
  local -a replies described names folders
  local reply current=$PREFIX
  [[ $compstate[quote] == "'" ]] || current=\${(Q)current}
  replies=("\${(@f)$(command davit completion zsh -- "\${(@Q)words[2,CURRENT-1]}" "$current" 2>/dev/null)}")
  if [[ $replies[1] == files ]]; then
    compset -P 1 '-*='
    _files
    return
  fi
  for reply in "\${(@)replies[2,-1]}"; do
    case $reply in
      *$'\\t'*) described+=("\${reply/$'\\t'/:}") ;;
      @*/) folders+=("$reply") ;;
      *) names+=("$reply") ;;
    esac
  done
  _describe davit described
  compadd -a names
  compadd -S '' -a folders
  (( compstate[nmatches] > 0 ))
}
# The first branch is for a copy of this script that is saved as _davit in a folder of $fpath.
if [[ $funcstack[1] == _davit ]]; then _davit "$@"; else compdef _davit davit; fi
`;

const FISH = `# Completes davit in fish. Save it with: davit completion fish > ~/.config/fish/completions/davit.fish
function __davit_complete
    set -l earlier (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l current (string unescape -- "$typed")
    set -l replies (command davit completion fish -- $earlier[2..-1] "$current" 2>/dev/null)
    if test "$replies[1]" = files
        # fish completes the arguments of a command that it doesn't know as paths.
        complete --do-complete "__davit_path $typed"
    else
        string join \\n -- $replies[2..-1]
    end
end
complete --command davit --erase
complete --command davit --no-files --arguments '(__davit_complete)'
`;

export const SCRIPTS = { bash: BASH, zsh: ZSH, fish: FISH };

export type Shell = keyof typeof SCRIPTS;
