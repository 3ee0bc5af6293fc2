# White, black and grey ropes in turn, on patterned tables with clutter, shadows and highlights.
format: 1
extends: ur5e_2f85
name: ur5e_2f85_cluttered

cell:
  rope: {color: null}
  decor:
    rope_colors: ["#F2F2EE", "#161618", "#808082"]
