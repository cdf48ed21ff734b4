datadir = get_option('datadir')

install_data('sandtrap.bash', rename: 'sandtrap',
             install_dir: datadir / 'bash-completion/completions')
install_data('_sandtrap', install_dir: datadir / 'zsh/site-functions')
install_data('sandtrap.fish', install_dir: datadir / 'fish/vendor_completions.d')
