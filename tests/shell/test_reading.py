import pytest

from treadle.shell.reading import as_reading

READS = r"""
git log -5
git --no-pager diff | head
cd src && grep -rn 'a b' .
git diff $(git merge-base main HEAD)
git -C web status -s; git branch -avv; git branch --contains HEAD; git tag; git stash list; git remote -v
git config user.name
find . -name '*.py' | xargs wc -l
find . -name '*.py' -print0 | xargs -0 -n 1 -I {} sh -c 'head -1 "{}"'
find . -type f -exec grep -l TODO {} \; -print
for f in *.md; do echo "$f: $(wc -l < "$f")"; done
if [ -f a ]; then cat a; else ls 2>/dev/null >&2; fi
diff <(sort a) <(LC_ALL=C sort b) 2>&1 | tail -n +3
base=`git rev-parse HEAD`; git show --stat $base
sed -n '10,20p' a | awk '$3 > 4 {print $1}'
ls | while read -r f; do stat "$f"; done
"""
OTHERS = r"""
git commit
git branch new
git branch -D old
git tag v1
git stash
git config user.name Ann
git -c core.pager=x log
git diff --output=a
ls > a
cat a >> b
ls &> a
ls; rm a
ls $(rm a)
echo "`touch a`"
cat <(make)
python a.py
pytest -q | tail
./ls
$EDITOR a
PATH=. ls
sed -i s/a/b/ a
sed -Ei.bak s/a/b/ a
sort -o a a
awk '{print > "b"}' a
find . -delete
find . -exec rm {} +
ls | xargs -n 1 rm
ls | xargs sed -i s/a/b/
ls | tee a
sh -c 'ls; make'
sh script.sh
tail -f a &
ls() { make; }; ls
ls 'unclosed
# nothing
"""


@pytest.mark.parametrize("command", READS.strip().splitlines())
def test_a_line_of_any_shape_reads_if_each_program_does(command):
    assert as_reading(command)


@pytest.mark.parametrize("command", [*OTHERS.strip().splitlines(), "cat > a <<EOF\nb\nEOF", "cat <<EOF > a\nb\nEOF"])
def test_anything_else_is_not_known_to_read(command):
    assert as_reading(command) is None
